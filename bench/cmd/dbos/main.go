// Dbos is the durable-execution baseline: one DBOS workflow with one step, which
// calls the record tool. It is driven in-process, so it pays for no ingress hop.
package main

import (
	"context"
	"database/sql"
	"flag"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	_ "github.com/dbos-inc/dbos-transact-golang/dbos/driver/sqlite"

	"bench/load"
)

var (
	upstream = flag.String("upstream", "http://127.0.0.1:9000/mcp", "MCP endpoint")
	client   = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 4096}, Timeout: 15 * time.Second}
)

func record(text string) (string, error) {
	call := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"record","arguments":{"text":"` + text + `"}}}`
	resp, err := client.Post(*upstream, "application/json", strings.NewReader(call))
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	return string(reply), err
}

func workflow(ctx dbos.Context, text string) (string, error) {
	return dbos.RunAsStep(ctx, func(context.Context) (string, error) { return record(text) })
}

func run() error {
	cfg := load.Flags()
	postgres := flag.String("postgres", "", "PostgreSQL URL")
	file := flag.String("sqlite", "", "SQLite file, opened with a flush at every commit")
	flag.Parse()

	var db *sql.DB
	if *file != "" {
		var err error
		const options = "?_txlock=immediate&_pragma=busy_timeout(5000)&_pragma=foreign_keys(ON)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"
		if db, err = sql.Open("sqlite", "file:"+*file+options); err != nil {
			return err
		}
		db.SetMaxOpenConns(8)
	}
	quiet := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	ctx, err := dbos.NewContext(context.Background(), dbos.Config{DatabaseURL: *postgres, SQLiteSystemDB: db, AppName: "bench", Logger: quiet})
	if err != nil {
		return err
	}
	dbos.RegisterWorkflow(ctx, workflow)
	if err := dbos.Launch(ctx); err != nil {
		return err
	}
	defer func() { _ = dbos.Shutdown(ctx, 2*time.Second) }()

	fmt.Println(load.Run(cfg, func(_ int, key string) error {
		handle, err := dbos.RunWorkflow(ctx, workflow, key+" "+load.Text(200), dbos.WithWorkflowID(key))
		if err != nil {
			return err
		}
		reply, err := handle.GetResult()
		if err == nil && !strings.Contains(reply, key) {
			err = fmt.Errorf("wrong result: %.200s", reply)
		}
		return err
	}))
	return nil
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}
