package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"writ/internal/engine"
	"writ/internal/frontend/api"
	"writ/internal/record"
)

func init() { register(reviewCommand) }

// mostAlike bounds the cards that one key decides.
const mostAlike = 20

// walk is a person going through what awaits them.
type walk struct {
	run
	in *bufio.Reader
}

func reviewCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "review", Short: "Go through what awaits a person, a key for each decision", Args: takes(0, 0), PreRunE: refuseInAgentShell}
	return a.onAPI(cmd, func(r run) error {
		var queue []api.Line
		for action, err := range api.All(r.ctx, r.client, api.Pending, api.Position{}) {
			if err != nil {
				return err
			}
			queue = append(queue, action.Line)
		}
		err := walk{r, bufio.NewReader(cmd.InOrStdin())}.through(queue)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		r.line("Nothing more awaits you.")
		return errors.Join(r.advise(), r.noteObstacles())
	})
}

func (w walk) through(queue []api.Line) error {
	for i := 0; i < len(queue); i++ {
		a, err := w.show(queue[i])
		switch {
		case err == nil && a.Status == record.StatusPending:
			alike := slices.DeleteFunc(slices.Clone(queue[i+1:]), func(b api.Line) bool {
				return b.Status != a.Status || b.Tool != a.Tool || b.Principal != a.Principal || b.Session != a.Session
			})
			err = w.decide(a, alike[:min(len(alike), mostAlike-1)])
		case err == nil && a.Incident != nil:
			err = w.resolve(a)
		}
		if _, turnedAway := errors.AsType[refusal](err); turnedAway {
			w.line("%v", err)
			i-- // its card comes again, as it now stands
		} else if err != nil {
			return err
		}
	}
	return nil
}

// refusal is a decision that writ turned away, which the person can try again.
type refusal struct{ error }

func again(_ api.Action, err error) error {
	if errors.Is(err, engine.ErrConflict) || errors.Is(err, engine.ErrInvalid) || errors.Is(err, engine.ErrForbidden) {
		return refusal{err}
	}
	return err
}

// show prints an action's card if it still awaits a person.
func (w walk) show(line api.Line) (api.Action, error) {
	a, err := api.Preview.Do(w.ctx, w.client, api.Ref{ID: line.ID})
	if err == nil && (a.Status == record.StatusPending || a.Incident != nil) {
		w.write("")
		w.card(a)
	}
	return a, err
}

func decisionOn(a api.Action) api.Decision {
	return api.Decision{Ref: api.Ref{ID: a.ID}, TicketHash: string(a.Ticket.Hash)}
}

func (w walk) decide(a api.Action, alike []api.Line) error {
	menu := "[y] approve  [n] deny  [e] edit the arguments  [t] allow this tool, or [v] its server, for the session"
	if len(alike) > 0 && !a.HighRisk {
		menu += fmt.Sprintf("  [a] see the %d like it", len(alike))
	}
	key, err := w.choose(menu)
	decision := decisionOn(a)
	switch {
	case err != nil || key == 's':
		return err
	case key == 'a':
		return w.decideTogether(a, alike)
	case key == 'n':
		if decision.Reason, err = w.ask("Why? The agent is told: "); err != nil {
			return err
		}
		return again(api.Deny.Do(w.ctx, w.client, decision))
	}
	if a.HighRisk {
		if decision.Reason, err = w.ask("It is high-risk. What did you check? "); err == nil {
			decision.Confirm, err = w.ask("Type the tool's name to confirm, or just press Enter: ")
		}
	}
	if key == 'e' && err == nil {
		arguments, err := w.ask("The new arguments, as one line of JSON: ")
		if _, invalid := record.Decode([]byte(arguments)); err != nil || invalid != nil {
			return cmp.Or(err, error(refusal{fmt.Errorf("that is not JSON: %w", invalid)}))
		}
		return again(api.Narrow.Do(w.ctx, w.client, api.Revision{Decision: decision, Arguments: []byte(arguments)}))
	}
	if err == nil {
		err = again(api.Approve.Do(w.ctx, w.client, decision))
	}
	if err == nil && key != 'y' {
		return w.grant(api.Like(a, key == 'v'))
	}
	return err
}

// decideTogether shows every card of a group before one key decides them all. High-risk ones are left to come alone.
func (w walk) decideTogether(first api.Action, alike []api.Line) error {
	group := []api.Action{first}
	for _, line := range alike {
		a, err := w.show(line)
		if err != nil {
			return err
		}
		if a.Status == record.StatusPending && !a.HighRisk {
			group = append(group, a)
		}
	}
	key, err := w.choose(fmt.Sprintf("[y] approve these %d  [n] deny them", len(group)))
	verb := map[byte]api.Verb[api.Decision, api.Action]{'y': api.Approve, 'n': api.Deny}[key]
	for _, a := range group {
		if err == nil && key != 's' {
			err = again(verb.Do(w.ctx, w.client, decisionOn(a)))
		}
	}
	return err
}

func (w walk) resolve(a api.Action) error {
	key, err := w.choose("[h] it happened  [d] it did not")
	if err != nil || key == 's' {
		return err
	}
	reason, err := w.ask("How do you know? ")
	if err != nil {
		return err
	}
	return again(api.Resolve.Do(w.ctx, w.client, api.Finding{Ref: api.Ref{ID: a.ID}, Happened: new(key == 'h'), Reason: reason}))
}

// choose waits for one of the keys that a menu has in brackets. Quitting is io.EOF.
func (w walk) choose(menu string) (byte, error) {
	menu += "  [s] skip  [q] quit"
	if w.write(menu); w.flush() != nil {
		return 0, w.flush()
	}
	read := func() (byte, error) {
		line, err := w.ask("")
		if len(line) != 1 {
			return 0, err
		}
		return line[0], err
	}
	if state, err := term.MakeRaw(int(os.Stdin.Fd())); err == nil {
		defer func() { _ = term.Restore(int(os.Stdin.Fd()), state) }()
		// A key that comes in a burst was pasted or typed ahead, and must not answer a card that no one has seen.
		read = func() (byte, error) {
			key, err := w.in.ReadByte()
			if burst, _ := w.in.Discard(w.in.Buffered()); burst > 0 {
				return 0, err
			}
			return key, err
		}
	}
	const interrupt, endOfInput = 3, 4
	for {
		switch key, err := read(); {
		case err != nil || key == 'q' || key == interrupt || key == endOfInput:
			return 0, cmp.Or(err, io.EOF)
		case strings.Contains(menu, "["+string(key)+"]"):
			return key, nil
		}
	}
}

func (w walk) ask(question string) (string, error) {
	_, _ = w.out.WriteString(question) // flush reports the error
	if err := w.flush(); err != nil {
		return "", err
	}
	type answer struct {
		line string
		err  error
	}
	answered := make(chan answer, 1)
	go func() {
		line, err := w.in.ReadString('\n')
		answered <- answer{line, err}
	}()
	select {
	case <-w.ctx.Done():
		return "", io.EOF
	case a := <-answered:
		if a.line == "" {
			return "", a.err
		}
		return strings.TrimSpace(a.line), nil
	}
}
