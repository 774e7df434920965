package expr_test

import (
	"strings"
	"testing"

	"writ/internal/ring/schema"
)

// zodStyle and pydanticStyle use the constructs that those two generators emit.
const zodStyle = `{"$schema":"http://json-schema.org/draft-07/schema#","type":"object","additionalProperties":false,
"required":["path"],"properties":{
	"path":{"type":"string"},
	"destination":{"$ref":"#/properties/path"},
	"dryRun":{"type":"boolean","default":false},
	"edits":{"type":"array","items":{"type":"object","additionalProperties":false,"properties":{"oldText":{"type":"string"}}}},
	"method":{"type":"string","enum":["GET","PUT","DELETE"]},
	"region":{"type":"string","enum":["eu-west-1"]},
	"id":{"type":["string","number"]},
	"point":{"type":"array","items":[{"type":"number"},{"type":"string"}]},
	"headers":{"type":"object","additionalProperties":{"type":"string"}},
	"anything":{}}}`

const pydanticStyle = `{"type":"object","title":"Arguments","$defs":{
	"Mode":{"enum":["staging","production"],"title":"Mode","type":"string"},
	"Card":{"type":"object","properties":{"kind":{"const":"card","type":"string"},"last4":{"type":"string"}}},
	"Bank":{"type":"object","properties":{"kind":{"const":"bank","type":"string"},"iban":{"type":"string"}}},
	"Node":{"type":"object","properties":{"name":{"type":"string"},"children":{"type":"array","items":{"$ref":"#/$defs/Node"}}}}},
"properties":{
	"amount":{"anyOf":[{"type":"integer"},{"type":"null"}],"default":null},
	"mode":{"allOf":[{"$ref":"#/$defs/Mode"}],"default":"staging"},
	"source":{"oneOf":[{"$ref":"#/$defs/Card"},{"$ref":"#/$defs/Bank"}],"discriminator":{"propertyName":"kind"}},
	"tree":{"$ref":"#/$defs/Node"},
	"value":{"anyOf":[{},{"type":"null"}]},
	"level":{"anyOf":[{"enum":[1,2]},{"type":"string"}]},
	"options":{"anyOf":[{"$ref":"#/$defs/Card"},{"type":"object"}]},
	"extra":{"type":"object","additionalProperties":true},
	"tags":{"anyOf":[{"type":"array","items":{"type":"string"}},{"type":"null"}]}}}`

func TestCheck(t *testing.T) {
	for text, cases := range map[string]map[string]string{
		zodStyle: {
			`args.path.startsWith("/") && args.destination != args.path && !args.dryRun`: "",
			`args.edits.exists(e, e.oldText.contains("x")) || size(args.edits) > 3`:      "",
			`args.method in ["POST", "PATCH", "DELETE"] || args.region == "eu-west-2"`:   "",
			`args.id == 1 || args.id == "1" || args.point[0] > 1 || args.point[1] == ""`: "",
			`"Host" in args.headers && args.headers.exists(k, k == "Host")`:              "",
			`args.anything.deep[0] == true && args.edits.all(args, args.oldText != "")`:  "",

			`args.pth == "/"`:                        `no args.pth; did you mean "path"?`,
			`has(args.dryrun) && args.dryrun`:        `did you mean "dryRun"?`,
			`"dry_run" in args`:                      `did you mean "dryRun"?`,
			`args["paht"] == "/"`:                    `did you mean "path"?`,
			`args.edits.exists(e, has(e.oldTxt))`:    `no args.edits[].oldTxt`,
			`[has(args.pth)].exists(x, x)`:           `no args.pth`,
			`args.dryRun == "true"`:                  "type boolean, but is tested as a string",
			`args.path && true`:                      "type string, but is tested as a boolean",
			`args.destination > 5`:                   "type string, but is tested as a number",
			`args.dryRun.startsWith("t")`:            "tested as a string",
			`args.headers["Content-Length"] == 5`:    "tested as a number",
			`args.method == "get"`:                   `did you mean "GET"?`,
			`args.method in ["PUT", "DELTE"]`:        `did you mean "DELETE"?`,
			`args.edits.map(e, e.old).size() > 1000`: `no args.edits[].old`,
		},
		pydanticStyle: {
			`args.amount != null && args.amount > 9.5 && args.mode == "production"`: "",
			`args.source.kind == "bank" && has(args.source.iban)`:                   "",
			`args.tree.children.exists(c, c.children[0].name == "x")`:               "",
			`args.value == true || args.value > 3 || args.level == 2`:               "",
			`args.options.colour == "red" && args.extra.x == 1 && "a" in args.tags`: "",

			`args.amount == "100"`:            "tested as a string",
			`args.mode == "prodution"`:        `did you mean "production"?`,
			`has(args.source.ibn)`:            `did you mean "iban"?`,
			`has(args.tree.children[0].nmae)`: `did you mean "name"?`,
			`7 in args.tags`:                  "tested as a number",
		},
	} {
		s, err := schema.Compile([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		for source, want := range cases {
			got := ""
			for _, misfit := range compile(t, source).Check(s.Shape()) {
				got += misfit.Problem + "\n"
			}
			if (got == "") != (want == "") || !strings.Contains(got, want) {
				t.Errorf("%s: got %q, want %q", source, got, want)
			}
		}
	}
}
