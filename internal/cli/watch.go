package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"regexp"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/ovnverify/ovnverify"
	"github.com/ovnverify/ovnverify/diff"
	"github.com/ovnverify/ovnverify/internal/cli/metrics"
	"github.com/ovnverify/ovnverify/internal/dnsname"
	"github.com/ovnverify/ovnverify/internal/layout"
	"github.com/ovnverify/ovnverify/internal/plaintext"
)

func (a *app) watchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "watch",
		Short: "Keep checking a node, log what changes and serve metrics",
		Args:  arguments(), ValidArgsFunction: cobra.NoFileCompletions,
	}
	f := a.nodeFlags(cmd)
	var config ovnverify.WatchConfig
	flags := cmd.Flags()
	flags.DurationVar(&config.Interval, "interval", time.Minute, "pause between full comparisons; changes are judged as they come")
	listen := flags.String("listen", "127.0.0.1:9485", "`address` of /metrics, /healthz and /report")
	flags.StringVar(&config.CaptureDir, "capture-dir", "", "save a capture in this `folder` when an error first appears")
	flags.IntVar(&config.KeepCaptures, "keep-captures", 5, "how many of those to keep")
	f.addQuestion(cmd)
	f.addAudit(cmd)
	f.addNode(cmd)
	f.addLive(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		config.Config = f.Config
		config.Service = dnsname.Target(f.Service)
		switch {
		case config.Interval <= 0:
			return errors.New("--interval must be more than 0s")
		case config.KeepCaptures < 1:
			return errors.New("--keep-captures must be at least 1")
		}
		logger := slog.New(slog.NewTextHandler(a.stderr, nil))
		config.Settling = nil
		config.Waiting = func(reason string) { logger.Info("waiting", "reason", reason) }
		listener, err := new(net.ListenConfig).Listen(cmd.Context(), "tcp", *listen)
		if err != nil {
			return fmt.Errorf("serve metrics: %w; choose another address with --listen", err)
		}
		return watch(cmd.Context(), config, listener, &latestReport{run: a.describe(cmd)}, logger)
	}
	return cmd
}

func watch(ctx context.Context, config ovnverify.WatchConfig, listener net.Listener, latest *latestReport, logger *slog.Logger) error {
	exporter := metrics.New(config)
	mux := http.NewServeMux()
	mux.Handle("/", exporter.Handler())
	mux.Handle("GET /report", latest)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute}
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return fmt.Errorf("serve metrics: %w", err)
		}
		return nil
	})
	logger.InfoContext(ctx, "watching", "listen", listener.Addr().String(), "interval", config.Interval)
	log := watchLog{Logger: logger}
	var failure error
	for update := range ovnverify.Watch(ctx, config) {
		failure = update.Err
		exporter.Observe(update)
		latest.observe(update)
		log.write(ctx, update)
	}
	if ctx.Err() != nil {
		failure = nil // it was told to end, and did not give up
	}
	return errors.Join(failure, server.Close(), tasks.Wait())
}

// A watchLog says each thing once.
type watchLog struct {
	*slog.Logger
	failure string
	verdict diff.Verdict
	polling bool
}

// figures differ from one timeout to the next, while its cause is the same.
var figures = regexp.MustCompile(`[\d.]+( [KM]iB| B|m?s)\b`)

var levels = map[diff.Severity]slog.Level{diff.Error: slog.LevelError, diff.Warning: slog.LevelWarn, diff.Info: slog.LevelInfo}

func (l *watchLog) write(ctx context.Context, u ovnverify.Update) {
	if u.Err != nil {
		failure := figures.ReplaceAllString(u.Err.Error(), "")
		if failure != l.failure {
			l.ErrorContext(ctx, "check failed", "error", u.Err)
		}
		l.failure, l.verdict = failure, ""
		return
	}
	if u.Polling != nil && !l.polling {
		l.WarnContext(ctx, "cannot follow changes, so checking only at each interval", "reason", u.Polling)
	} else if u.Polling == nil && l.polling {
		l.InfoContext(ctx, "following changes")
	}
	l.polling = u.Polling != nil
	l.findings(ctx, "finding appeared", u.Appeared, func(f diff.Finding) (slog.Level, []slog.Attr) {
		return levels[f.Severity], []slog.Attr{slog.String("message", f.Message), slog.String("remedy", f.Remedy)}
	})
	l.findings(ctx, "finding cleared", u.Cleared, func(diff.Finding) (slog.Level, []slog.Attr) {
		return slog.LevelInfo, nil
	})
	if u.Report.Verdict != l.verdict {
		l.InfoContext(ctx, "checked", "verdict", u.Report.Verdict, "vips", u.Report.Summary.VIPs)
	}
	l.failure, l.verdict = "", u.Report.Verdict
	if u.Capture != "" {
		l.InfoContext(ctx, "capture saved", "path", u.Capture)
	}
	if u.CaptureErr != nil {
		l.ErrorContext(ctx, "capture failed", "error", u.CaptureErr)
	}
}

// findings logs the first few of each cause. The last of those counts the rest, which /report lists.
func (l *watchLog) findings(
	ctx context.Context, event string, all []diff.Finding, describe func(diff.Finding) (slog.Level, []slog.Attr),
) {
	const most = 5
	cause := func(f diff.Finding) [3]string { return [3]string{string(f.Kind), string(f.Severity), string(f.Layer)} }
	for _, alike := range layout.GroupBy(all, cause) {
		for i, f := range alike[:min(len(alike), most)] {
			level, attrs := describe(f)
			if i == most-1 && len(alike) > most {
				attrs = append(attrs, slog.Int("more", len(alike)-most))
			}
			l.LogAttrs(ctx, level, event, append(attributes(f), attrs...)...)
		}
	}
}

func attributes(f diff.Finding) (attrs []slog.Attr) {
	for _, pair := range [][2]string{
		{"kind", string(f.Kind)}, {"service", f.Service}, {"protocol", f.Protocol}, {"vip", f.VIP},
		{"datapath", f.Datapath}, {"load_balancer", f.LoadBalancer}, {"layer", string(f.Layer)},
	} {
		if pair[1] != "" {
			attrs = append(attrs, slog.String(pair[0], plaintext.Line(pair[1])))
		}
	}
	return attrs
}
