package libclient_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ovnverify/ovnverify/internal/errs"
	"github.com/ovnverify/ovnverify/internal/ovsdb"
	"github.com/ovnverify/ovnverify/internal/ovsdb/libclient"
	"github.com/ovnverify/ovnverify/internal/ovsdb/tables"
	"github.com/ovnverify/ovnverify/internal/test/fixture"
	"github.com/ovnverify/ovnverify/ovntest"
)

func text(t *testing.T, s *ovsdb.Snapshot) string {
	t.Helper()
	var file strings.Builder
	require.NoError(t, s.WriteFile(&file))
	return file.String()
}

func TestMonitorAgreesWithSelect(t *testing.T) {
	node := fixture.Node(t, ovntest.Config{})
	node.AddServices(ovntest.Service{Name: "demo/web", VIPs: map[string]string{"172.30.0.1:80": "10.244.1.4:80"}})
	var agree []func()
	for _, db := range []struct {
		address, name string
		queries       []ovsdb.Query
	}{{node.NB, tables.NorthboundDB, tables.Northbound("")}, {node.SB, tables.SouthboundDB, tables.Southbound()}, {node.OVS, tables.LocalDB, tables.Local()}} {
		config := ovsdb.Config{Address: db.address}
		m, err := libclient.NewMonitor(t.Context(), config, db.name, db.queries, func() {})
		require.NoError(t, err)
		defer m.Close()
		agree = append(agree, func() {
			require.EventuallyWithT(t, func(c *assert.CollectT) { // ovn-controller may still be writing
				selected, err := ovsdb.Read(t.Context(), config, db.name, db.queries)
				require.NoError(c, err)
				followed, _, err := m.Update(t.Context())
				require.NoError(c, err)
				require.Equal(c, text(t, selected), text(t, followed))
			}, time.Minute, 10*time.Millisecond)
		})
	}
	for _, commands := range []string{
		"set NB_Global . options:a=b",
		"lb-add api 172.30.0.2:53 10.244.1.4:53 udp -- ls-lb-add node1 api",
		"set Load_Balancer api protocol=sctp selection_fields=ip_src,tp_dst options:reject=true",
		"clear Load_Balancer api protocol -- remove Load_Balancer api selection_fields ip_src -- set Load_Balancer api options:reject=false",
		"lsp-set-enabled pod0 disabled -- acl-add node1 from-lport 5 tcp allow-stateless",
		"lsp-set-enabled pod0 enabled -- lsp-del pod1 -- ls-add other",
		"lb-del api -- acl-del node1 -- clear NB_Global . options",
	} {
		node.NBCtl(strings.Fields("--wait=hv " + commands)...)
		for _, check := range agree {
			check()
		}
	}
}

func TestMonitorWakesAndSurvivesABurst(t *testing.T) {
	node := fixture.Node(t, ovntest.Config{})
	node.Stop(ovntest.Northd)
	woken := make(chan struct{}, 1)
	m, err := libclient.NewMonitor(t.Context(), ovsdb.Config{Address: node.NB}, tables.NorthboundDB, []ovsdb.Query{{Table: "Load_Balancer", Columns: []string{"name"}}}, func() {
		select {
		case woken <- struct{}{}:
		default:
		}
	})
	require.NoError(t, err)
	defer m.Close()

	services := make([]ovntest.Service, 3000)
	for i := range services {
		services[i].Name = fmt.Sprint("demo/s", i)
	}
	before := time.Now()
	node.AddServices(services...)
	<-woken
	s, changes, err := m.Update(t.Context())
	require.NoError(t, err)
	assert.Len(t, s.Rows("Load_Balancer"), len(services))
	require.Len(t, changes, len(services))
	assert.WithinRange(t, changes[0].At, before, time.Now())

	node.Stop(ovntest.NorthboundDB)
	for err == nil {
		<-woken
		_, _, err = m.Update(t.Context())
	}
	assert.ErrorIs(t, err, errs.ErrUnavailable)
}
