package ovnverify_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
)

// The zero Config would check the node that the program runs on.
var saved = ovnverify.Config{From: []string{"testdata/capture-v1.tar.gz"}}

func ExampleCheck() {
	report, err := ovnverify.Check(context.Background(), saved)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Verdict)
	for _, f := range report.Findings {
		if f.Severity == diff.Error {
			fmt.Println(f.Service, f.Datapath, f.Kind, f.Layer)
		}
	}
	// Output:
	// broken
	// demo/postgres GR_node1 punted openflow
	// demo/postgres node1 punted openflow
}

func ExampleExplain() {
	x, err := ovnverify.Explain(context.Background(), saved, "demo/postgres")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(x.Paths[0].Cookie, x.Paths[0].Punt)
	// Output: stale opcode 0x16 REJECT: answer with a TCP reset or ICMP unreachable
}

// Another Service's fault does not fail a question about mine.
func ExampleWaitFor() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	fmt.Println(ovnverify.WaitFor(ctx, func(ctx context.Context) error {
		return ovnverify.ExpectBackends(ctx, saved, "demo/web", "10.244.1.3:8080", "10.244.2.4:8080")
	}))
	// Output: <nil>
}

func ExampleWatch() {
	for update := range ovnverify.Watch(context.Background(), ovnverify.WatchConfig{Config: saved}) {
		fmt.Println(update.Appeared[0].Subject)
		break
	}
	// Output: demo/postgres tcp 172.30.240.216:5432
}
