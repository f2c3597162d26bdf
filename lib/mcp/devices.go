package mcp

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"cortex/lib/api"
	"cortex/lib/wire"
)

type listInput struct {
	Name   string `json:"name"`
	Offset int    `json:"offset"`
}

func (s *server) addDeviceTools() {
	addTool(s, &sdk.Tool{
		Name:        "list_devices",
		Description: "List the machines that the remote_* tools can use: whether each is online, its system, GPUs and folder.",
		Annotations: readOnly("List devices"),
		InputSchema: object(properties{
			"name":   text("Only devices whose name contains this"),
			"offset": count("Devices to skip"),
		}),
	}, s.listDevices)
}

func (s *server) listDevices(ctx context.Context, _ *sdk.CallToolRequest, in listInput) (*sdk.CallToolResult, error) {
	devices, err := s.gateway.Devices(ctx)
	if err != nil {
		return nil, err
	}
	var lines []string
	for _, d := range devices {
		if strings.Contains(d.Name, in.Name) {
			lines = append(lines, describeDevice(d))
		}
	}
	list := strings.Join(lines[min(in.Offset, len(lines)):], "\n")
	return textResult(cmp.Or(page(list, in.Offset, maxListChars), "No devices found")), nil
}

func describeDevice(d api.Device) string {
	state := "offline"
	if d.Online {
		state = "online"
	} else if !d.LastHeartbeat.IsZero() {
		state += " since " + d.LastHeartbeat.Format(time.RFC3339)
	}
	system := cmp.Or(d.Platform, "system unknown")
	if system == wire.PlatformWindows {
		system = "Windows"
	}
	return fmt.Sprintf("%s: %s, %s, %s, %s", d.Name, state, system, gpus(d.GPUCount), d.Dir)
}
