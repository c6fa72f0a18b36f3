package wire

import (
	"fmt"
	"strings"

	"github.com/ovnverify/ovnverify/internal/openflow"
)

// textAction spells the Nicira actions that OVN uses and evaluation needs no
// detail of, so that dumps and captures read as ovs-ofctl's do.
func textAction(subtype uint16, c *cursor) openflow.Action {
	switch subtype {
	case nxPopQueue:
		return openflow.Harmless("pop_queue")
	case nxNote:
		return openflow.Harmless("note:" + strings.ReplaceAll(fmt.Sprintf("% x", c.rest()), " ", "."))
	case nxDecTTLIDs:
		count := int(c.u16())
		c.take(4)
		return openflow.Harmless("dec_ttl(" + numbers(c, count) + ")")
	case nxLearn2:
		return openflow.Harmless(fmt.Sprintf("learn(0x%x)", c.rest()))
	case nxSample, nxSample2, nxSample3, nxSample4:
		return sample(subtype, c)
	case nxOutputReg:
		packed := c.u16()
		if r, ok := packedRange(c.fieldHeader(), packed); ok {
			return openflow.OutputRegister(r)
		}
	case nxCheckPktLarger:
		length, offset := c.u16(), int(c.u16())
		if r, ok := openflow.NewRange(c.fieldHeader(), offset, 1); ok {
			return openflow.CheckLarger{Length: length, To: r}
		}
	case nxBundle, nxBundleLoad:
		return bundle(subtype, c)
	}
	return nil
}

func numbers(c *cursor, count int) string {
	var list []string
	for ; count > 0 && !c.short; count-- {
		list = append(list, fmt.Sprint(c.u16()))
	}
	return strings.Join(list, ",")
}

func sample(subtype uint16, c *cursor) openflow.Action {
	id := func() string {
		if subtype != nxSample4 {
			return fmt.Sprint(c.u32())
		}
		header, value := c.u32(), c.u32()
		if r, ok := packedRange(openflow.FieldForHeader(header), uint16(value>>16)); ok && header != 0 {
			return r.String()
		}
		return fmt.Sprint(value)
	}
	text := fmt.Sprintf("sample(probability=%d,collector_set_id=%d,obs_domain_id=%s,obs_point_id=%s",
		c.u16(), c.u32(), id(), id())
	if subtype != nxSample {
		if port := c.u16(); port != openflow.PortNames["ANY"] {
			text += ",sampling_port=" + openflow.FormatPort(port)
		}
		text += map[uint8]string{1: ",ingress", 2: ",egress"}[c.u8()]
	}
	return openflow.Harmless(text + ")")
}

// bundle spells the one form that OVN uses, to fail over between gateways.
func bundle(subtype uint16, c *cursor) openflow.Action {
	const activeBackup, ethSrc = 0, 0
	algorithm, fields := c.u16(), c.u16()
	basis, _ := c.u16(), c.u32()
	count, packed := int(c.u16()), c.u16()
	to, ok := packedRange(c.fieldHeader(), packed)
	c.take(4)
	switch {
	case algorithm != activeBackup || fields != ethSrc:
		return nil
	case subtype == nxBundle:
		action := &openflow.Failover{Basis: basis}
		for ; count > 0 && !c.short; count-- {
			action.Ports = append(action.Ports, c.u16())
		}
		return action
	case ok:
		const format = "bundle_load(eth_src,%d,active_backup,ofport,%s,members:%s)"
		return openflow.Opaque(fmt.Sprintf(format, basis, to, numbers(c, count)))
	}
	return nil
}
