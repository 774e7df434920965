// Revproxy is the floor for an HTTP gateway: httputil.ReverseProxy, with an
// idle pool large enough for the load. It does not look at the messages.
package main

import (
	"flag"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
)

func main() {
	addr := flag.String("http", "127.0.0.1:9001", "listen address")
	upstream := flag.String("upstream", "http://127.0.0.1:9000", "upstream origin")
	duplex := flag.Bool("duplex", true, "enable full duplex; without it some large calls are cut short")
	flag.Parse()
	u, err := url.Parse(*upstream)
	if err != nil {
		log.Fatal(err)
	}
	p := httputil.NewSingleHostReverseProxy(u)
	p.Transport = &http.Transport{MaxIdleConnsPerHost: 4096}
	log.Fatal(http.ListenAndServe(*addr, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if *duplex {
			_ = http.NewResponseController(w).EnableFullDuplex()
		}
		p.ServeHTTP(w, r)
	})))
}
