CACHE := $(CURDIR)/.cache
IMAGE ?= localhost/ovnverify:latest
TESTFLAGS ?=
LINT := $(CACHE)/bin/golangci-lint
APIDIFF := $(CACHE)/bin/apidiff
PROMTOOL := $(or $(shell command -v promtool),$(CACHE)/prometheus/usr/bin/promtool)
PROMETHEUS := $(or $(shell command -v prometheus),$(CACHE)/prometheus/usr/bin/prometheus)
GORELEASER := $(or $(shell command -v goreleaser),$(CACHE)/release/bin/goreleaser)
KREW := $(CACHE)/bin/krew

# Use OVNVERIFY_OVN_PREFIX, or the system's OVN, or else unpack Debian's.
SYSTEM_OVN := $(and $(shell command -v ovn-northd),$(shell command -v ovn-controller))
OVNVERIFY_OVN_PREFIX ?= $(if $(SYSTEM_OVN),,$(CACHE)/ovn)
OVN := $(addsuffix /bin,$(OVNVERIFY_OVN_PREFIX))
WITH_OVN := OVNVERIFY_REQUIRE_OVN=1 OVNVERIFY_OVN_PREFIX='$(OVNVERIFY_OVN_PREFIX)'
# The tests of upgrades move from that OVN to this one.
OVNVERIFY_NEWER_OVN_PREFIX ?= $(CACHE)/ovn-trixie
OVNVERIFY_KUBE_PREFIX ?= $(CACHE)/kube
# The guest's kernel, emulator and programs are all Debian 13's.
GUEST := $(CACHE)/guest:$(CACHE)/ovn-trixie/root
# This is go test, and then a list of what was skipped. It takes one package at a time, so
# that the daemons are not starved by a compiler.
TEST := go run $(CURDIR)/internal/test/gotest -count=1 -p 1 -timeout 60m
# By default, minimising each new input takes up to a minute out of the five.
FUZZ := go test -run '^$$' -fuzztime 5m -fuzzminimizetime 10x

.PHONY: test test-short test-race test-25.03 test-networks soak fuzz bench bench-table lint api api-baseline test-alerts test-kernel test-kube test-kubelet test-dist demo captures dist image push-image

# The e2e tests in which goroutines share state: those of watch, cluster and the live readers.
RACING := Watch|Cluster|Node.*Hangs|Exec|Raft|SourcesThatFail|Cancel|Discovery

test-short:
	go test -short ./...

test-race: $(OVN)
	$(WITH_OVN) $(TEST) -race ./internal/test/e2e -run '$(RACING)'
	$(WITH_OVN) $(TEST) -race ./ovsflow ./internal/ovsdb/... ./internal/openflow/wire ./internal/watch ./internal/cluster \
		./internal/run ./internal/evidence/live ./internal/evidence/exec ./internal/cli/metrics

test: $(OVN) $(OVNVERIFY_NEWER_OVN_PREFIX)/bin
	$(WITH_OVN) OVNVERIFY_NEWER_OVN_PREFIX='$(OVNVERIFY_NEWER_OVN_PREFIX)' $(TEST) $(TESTFLAGS) ./...
	cd deploy/image && go test -count=1 ./...

test-25.03: $(CACHE)/ovn-trixie/bin
	$(MAKE) test OVNVERIFY_OVN_PREFIX=$(CACHE)/ovn-trixie

test-networks: $(OVN)
	$(WITH_OVN) $(TEST) -v $(TESTFLAGS) ./internal/test/networks

soak: $(OVN)
	$(WITH_OVN) OVNVERIFY_SOAK=1 $(TEST) -timeout 4h -v ./internal/test/networks
	$(WITH_OVN) OVNVERIFY_SOAK=1 $(TEST) -timeout 4h -v ./internal/test/e2e -run 'Random|Churn|ComeAndGo|Bursts|Flat|Cut|SampledOnce|AgreesWithOVN|Awkward|AnyOrder'

fuzz:
	$(FUZZ) -fuzz FuzzDecode ./internal/openflow/wire
	$(FUZZ) -fuzz FuzzParse ./internal/paste
	$(FUZZ) -fuzz FuzzParse ./kube
	$(FUZZ) -fuzz FuzzRead ./internal/conntrack
	$(FUZZ) -fuzz FuzzDecode ./internal/conntrack
	$(FUZZ) -fuzz FuzzAnswer ./internal/evidence/live
	$(FUZZ) -fuzz FuzzReadFile ./internal/ovsdb
	$(FUZZ) -fuzz FuzzStream ./internal/ovsdb
	$(FUZZ) -fuzz FuzzFrames ./internal/evidence/exec
	$(FUZZ) -fuzz FuzzParseAddresses ./internal/ovn/portaddr
	$(FUZZ) -fuzz FuzzTarget ./internal/dnsname
	$(FUZZ) -fuzz FuzzOctaviasMembers ./internal/expect
	$(FUZZ) -fuzz FuzzMatch ./internal/ovn/match

bench-table: $(OVN)
	$(WITH_OVN) go test -timeout 1h -run '^$$' -bench Table ./internal/test/bench

bench: $(OVN)
	$(WITH_OVN) go test -p 1 -timeout 4h -run '^$$' -bench . ./internal/test/bench ./internal/openflow/wire ./internal/paste ./internal/conntrack ./internal/cluster ./diff

lint: $(LINT)
	go build ./...
	go vet ./...
	$(LINT) run
	cd deploy/image && $(LINT) run

api: $(APIDIFF)
	scripts/api.sh check $(APIDIFF)

api-baseline: $(APIDIFF)
	scripts/api.sh write $(APIDIFF)

test-alerts: $(OVN) $(PROMTOOL) $(PROMETHEUS)
	$(PROMTOOL) test rules deploy/alerts_test.yaml
	OVNVERIFY_PROMTOOL=$(PROMTOOL) $(TEST) ./internal/cli/metrics
	$(WITH_OVN) OVNVERIFY_PROMETHEUS=$(PROMETHEUS) $(TEST) ./internal/test/deploy -run Prometheus

test-kernel: $(CACHE)/guest $(CACHE)/ovn-trixie/bin
	OVNVERIFY_GUEST='$(GUEST)' $(TEST) -v ./internal/test/kernel $(TESTFLAGS)

test-kube: $(OVN) $(OVNVERIFY_KUBE_PREFIX)/bin/kube-apiserver
	$(WITH_OVN) OVNVERIFY_KUBE_PREFIX='$(OVNVERIFY_KUBE_PREFIX)' $(TEST) -v ./internal/test/apiserver $(TESTFLAGS)

# The guest's kubelet lets anyone in, so the test gets a network namespace with no way in or out.
test-kubelet: image $(CACHE)/guest $(CACHE)/containerd $(CACHE)/ovn-trixie/bin $(CACHE)/kubelet/bin/kubelet \
		$(OVNVERIFY_KUBE_PREFIX)/bin/kube-apiserver
	OVNVERIFY_GUEST='$(GUEST):$(CACHE)/containerd' OVNVERIFY_OVN_PREFIX=$(CACHE)/ovn-trixie \
		OVNVERIFY_KUBE_PREFIX='$(OVNVERIFY_KUBE_PREFIX)' OVNVERIFY_KUBELET_PREFIX=$(CACHE)/kubelet \
		$(TEST) -exec 'unshare --map-root-user --net' -v ./internal/test/apiserver -run WithAKubelet $(TESTFLAGS)

demo: $(OVN)
	$(WITH_OVN) $(TEST) ./internal/cli/demo -update

captures: $(CACHE)/ovn-bookworm/bin $(CACHE)/ovn-trixie/bin $(CACHE)/ovn-sid/bin
	for bin in $^; do \
		OVNVERIFY_OVN_PREFIX=$${bin%/bin} $(TEST) ./internal/test/e2e -run CapturesOfEachRelease -update || exit; \
	done

dist: $(GORELEASER)
	$(GORELEASER) release --snapshot --clean

test-dist: dist $(KREW) $(OVNVERIFY_KUBE_PREFIX)/bin/kube-apiserver
	scripts/test-dist.sh $(KREW) $(OVNVERIFY_KUBE_PREFIX)/bin/kubectl

image:
	CGO_ENABLED=0 GOOS=linux go build -trimpath -ldflags '-s -w' -o dist/image/ovnverify ./cmd/ovnverify
	GOARCH= go run -C deploy/image . -tag $(IMAGE) -o ../../dist/ovnverify-image.tar ../../dist/image/ovnverify

push-image:
	for arch in amd64 arm64; do \
		CGO_ENABLED=0 GOOS=linux GOARCH=$$arch go build -trimpath -ldflags '-s -w' -o dist/image/$$arch ./cmd/ovnverify || exit; \
	done
	go run -C deploy/image . -tag $(IMAGE) -push ../../dist/image/amd64 ../../dist/image/arm64

$(CACHE)/ovn/bin:
	scripts/get-ovn.sh $(@D)

$(CACHE)/ovn-%/bin:
	scripts/get-ovn.sh $(@D) $*

$(CACHE)/guest:
	scripts/get-debian.sh $@ trixie qemu-system-x86 linux-image-cloud-amd64 busybox-static iproute2 conntrack

$(CACHE)/containerd:
	scripts/get-debian.sh $@ trixie containerd runc bash

# Debian 13's containerd is too old for later releases.
$(CACHE)/kubelet/bin/kubelet:
	micromamba create -qy -p $(CACHE)/kubelet -c conda-forge 'kubernetes-node<1.36'

$(CACHE)/kube/bin/kube-apiserver:
	micromamba create -qy -p $(CACHE)/kube -c conda-forge kubernetes-server kubernetes-client etcd

$(LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

$(APIDIFF):
	GOBIN=$(@D) go install golang.org/x/exp/cmd/apidiff@v0.0.0-20261121134650-e1094eeca1b5

$(KREW):
	GOBIN=$(@D) go install sigs.k8s.io/krew/cmd/krew@v0.4.3

$(CACHE)/release/bin/goreleaser:
	micromamba create -qy -p $(CACHE)/release -c conda-forge goreleaser

# Unpacked, since installing the package would start a server. It needs apt's
# lists. Debian 13 has promtool in a package of its own.
$(CACHE)/prometheus/usr/bin/prometheus $(CACHE)/prometheus/usr/bin/promtool &:
	mkdir -p $(CACHE)/prometheus
	cd $(CACHE)/prometheus && apt-get download prometheus && { apt-get download promtool 2>/dev/null || true; } && \
		for package in *.deb; do dpkg-deb --extract $$package . || exit; done
	touch $(CACHE)/prometheus/usr/bin/prom*
