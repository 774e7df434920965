package mcp

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	wire "writ/internal/mcp"
	"writ/internal/record"
)

// job is a request during which the server may ask the client something. A legacy client is asked there and then.
// A modern one is told input_required, and the job stays parked until a further request brings the answers.
type job struct {
	ctx   context.Context
	first *request
	// current is the request that the client is waiting on, and nil while the job is parked.
	current   atomic.Pointer[request]
	cancel    context.CancelCauseFunc
	questions chan question
	done      chan *wire.Message
	// answers takes those to the question that the job is parked on.
	answers chan wire.Object
	expiry  *time.Timer

	mu sync.Mutex
	// beats counts the progress that writ has reported while the call was held.
	beats     int
	heartbeat *time.Timer
	// decided says that the client's user was asked about the call, and may have decided after its hold ran out.
	decided bool
	// unwatch undoes endOnParting.
	unwatch func() bool
}

type question struct {
	wire.Object
	answers chan wire.Object
}

func (j *job) origin(params wire.Object) wire.Origin {
	origin := wire.Origin{Params: params, Notify: j.notify, Ask: j.first.askLive, Sending: j.sending}
	if j.first.modern() {
		origin.Ask = j.askLater
	}
	return origin
}

func (r *request) converse(work func(*job) (wire.Object, error)) (wire.Object, error) {
	if r.Params.Has("requestState") {
		return r.resume()
	}
	j := &job{ctx: r.ctx, cancel: r.cancel, first: r}
	j.current.Store(r)
	if !r.modern() {
		return work(j)
	}
	j.ctx, j.cancel = context.WithCancelCause(r.life)
	j.questions, j.done = make(chan question), make(chan *wire.Message, 1)
	r.stay()
	go func() {
		defer r.leave()
		result, err := work(j)
		j.done <- wire.Answer(nil, result, err)
		j.cancel(nil)
	}()
	return r.attend(j)
}

// endOnParting has the engine see the caller leave as soon as it sends no more.
func (j *job) endOnParting() {
	if j.unwatch == nil {
		j.unwatch = context.AfterFunc(j.first.parted, func() { j.cancel(errors.New("the client has left")) })
	}
}

func (j *job) forgetParting() {
	if j.unwatch != nil {
		j.unwatch()
	}
}

// sending tells two cases apart. A client that closes its end during an effect has left, and should get the
// result when it calls again. One that closed it beforehand is a script that waits for the result.
func (j *job) sending() {
	if j.first.parted.Err() == nil {
		j.endOnParting()
	}
}

// attend waits for the job's end or its next question.
func (r *request) attend(j *job) (wire.Object, error) {
	defer context.AfterFunc(r.ctx, func() { j.cancel(context.Cause(r.ctx)) })()
	select {
	case m := <-j.done:
		return m.Outcome()
	case q := <-j.questions:
		return q.With("resultType", "input_required").With("requestState", r.gateway.park(j, q)), nil
	}
}

// parkLimit is how long a client has to answer a question.
const parkLimit = 10 * time.Minute

// park returns the state that resumes a job. It is random, so it needs no seal, and holds nothing of the server's.
func (g *Gateway) park(j *job, q question) string {
	state := rand.Text()
	j.current.Store(nil)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.parked[state], j.answers = j, q.answers
	j.expiry = time.AfterFunc(parkLimit, func() {
		if g.unpark(state, func(*job) bool { return true }) != nil {
			j.cancel(errors.New("the client did not come back with an answer"))
		}
	})
	return state
}

func (g *Gateway) unpark(state string, fits func(*job) bool) *job {
	g.mu.Lock()
	j := g.parked[state]
	g.mu.Unlock()
	if j == nil || !fits(j) {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.parked[state] != j {
		return nil
	}
	delete(g.parked, state)
	j.expiry.Stop()
	return j
}

// identity is what every round of a call has in common.
func (r *request) identity() string {
	arguments, err := record.Decode(r.Params.Get("arguments"))
	if err != nil || arguments == nil {
		arguments = map[string]any{}
	}
	return string(record.AppendExact(nil, []any{r.by.Name, r.by.Token, r.endpoint, r.Method, r.Params.Text("name"), r.Params.Text("uri"), arguments}))
}

func (r *request) resume() (wire.Object, error) {
	if r.Params.Has("inputResponses") && r.Params.Object("inputResponses") == nil {
		return nil, wire.Faultf(wire.CodeInvalidParams, "writ: inputResponses must be an object")
	}
	j := r.gateway.unpark(r.Params.Text("requestState"), func(j *job) bool { return j.first.identity() == r.identity() })
	if j == nil {
		return nil, wire.Faultf(wire.CodeInvalidParams, "writ: this requestState was not given for this call, has been used, or has expired")
	}
	j.current.Store(r)
	j.answers <- r.Params.Object("inputResponses")
	return r.attend(j)
}

func (j *job) askLater(ctx context.Context, asked wire.Object) (wire.Object, error) {
	q := question{asked, make(chan wire.Object, 1)}
	for questions := j.questions; ; questions = nil {
		select {
		case questions <- q:
		case answers := <-q.answers:
			return answers, nil
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-j.ctx.Done():
			return nil, errors.New("the client has left")
		}
	}
}

func (r *request) askLive(ctx context.Context, asked wire.Object) (answers wire.Object, _ error) {
	if r.id == "" {
		return nil, errors.New("a client that sent no initialize cannot be asked anything")
	}
	for _, input := range asked.Object("inputRequests") {
		request := wire.AsObject(input.Value)
		answer, err := r.ask(ctx, r.send, request.Text("method"), request.Object("params"))
		if err != nil {
			return nil, err
		}
		answers = answers.With(input.Name, answer)
	}
	return answers, nil
}
