package cli

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ovnverify/ovnverify/internal/dnsname"
	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/evidence/kubectl"
	"github.com/ovnverify/ovnverify/internal/report"
)

const targetHelp = `TARGET is any name that you have:
  a Service         demo/web, demo/web:80, web.demo.svc.cluster.local, or a URL
  a VIP             172.30.0.10, 172.30.0.10:80, or a bare NodePort
  a backend         its address, or its pod's namespace/name
  a load balancer   its name or UUID, or the id of an Octavia listener, pool or member`

// optionalTarget takes at most one argument.
func optionalTarget(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	return arguments("a target")(cmd, args)
}

// setTarget takes the argument of check or cluster. It also lets --service be any other name of a load balancer.
func (f *nodeFlags) setTarget(args []string) error {
	switch {
	case len(args) == 0 && f.VIP == "" && !kubectl.IsKey(f.Service) && !uuid.MatchString(f.Service):
		f.Target, f.Service = f.Service, ""
	case len(args) == 0:
		f.Service = dnsname.Target(f.Service)
	case strings.TrimSpace(args[0]) == "":
		return errors.New("the target is empty")
	case f.Service != "" || f.VIP != "":
		return fmt.Errorf("%q says what to check, so leave out --service and --vip", args[0])
	default:
		f.Target = args[0]
	}
	return nil
}

var (
	uuid = regexp.MustCompile(`^[0-9a-f-]{36}$`)
	// bareName is one that kubectl would take beside -n, such as "web", "svc/web" or "web:80".
	bareName = regexp.MustCompile(`^(?:(?:svc|services?|po|pods?)/)?([a-z][a-z0-9-]*(?::[a-z0-9-]+)?)$`)
)

// explainNamespace adds to a failure what -n was probably meant for. As with kubectl, people
// give it their application's namespace, and here it is that of OVN's pods.
func (a *app) explainNamespace(cmd *cobra.Command, err error) error {
	flag := cmd.Flags().Lookup("namespace")
	is := func(class error) bool { return errors.Is(err, class) }
	mayBeTheCause := is(errs.ErrNoMatch) || is(errs.ErrMistake) || is(errs.ErrUnavailable)
	if flag == nil || !flag.Changed || !mayBeTheCause {
		return err
	}
	namespace := flag.Value.String()
	if strings.Contains(namespace, "ovn") || namespace == "kube-system" {
		return err
	}
	guessed := false
	qualified := func(name string) string {
		if bare := bareName.FindStringSubmatch(name); bare != nil {
			guessed = true
			return namespace + "/" + bare[1]
		}
		guessed = guessed || strings.HasPrefix(name, namespace+"/")
		return name
	}
	run := a.describe(cmd)
	words := slices.Concat(run.Program, []string{cmd.Name()})
	for _, arg := range cmd.Flags().Args() {
		if cmd.Name() != "capture" {
			arg = qualified(arg)
		}
		words = append(words, arg)
	}
	if service := cmd.Flags().Lookup("service"); service != nil && service.Changed {
		words = append(words, "--service", qualified(service.Value.String()))
	}
	for _, f := range run.Flags {
		if f.Name == "pod" {
			f.Value = qualified(f.Value)
		}
		if f.Name != "namespace" {
			words = append(words, f.Words()...)
		}
	}
	const meaning = "-n is the namespace of OVN's own pods"
	if !guessed {
		return fmt.Errorf("%w. %s; name a Service or a pod of yours as %s/NAME", err, meaning, namespace)
	}
	return fmt.Errorf("%w. %s; did you mean: %s", err, meaning, report.Quote(words...))
}
