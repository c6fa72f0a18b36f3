package kube_test

import (
	"fmt"
	"strings"

	"github.com/ovnverify/ovnverify/kube"
)

func ExampleParse() {
	objects, err := kube.Parse(strings.NewReader(`
apiVersion: v1
kind: Service
metadata: {namespace: demo, name: web}
spec:
  clusterIP: 10.96.0.20
  ports: [{port: 80}]
`))
	if err != nil {
		panic(err)
	}
	for _, s := range objects.Services {
		fmt.Println(s.Key(), s.ClusterIPs, s.Ports[0].Protocol, s.Ports[0].Port)
	}
	// Output: demo/web [10.96.0.20] tcp 80
}
