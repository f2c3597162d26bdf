package main

import (
	"github.com/peterbourgon/ff/v3/ffcli"

	"cortex/lib/api"
	"cortex/lib/home"
)

// agentCommands are the commands that speak to the runner.
func agentCommands(dir home.Dir) []*ffcli.Command {
	runner := api.NewRunner(dir)
	return []*ffcli.Command{
		askCommand(runner),
		sessionsCommand(runner),
		eventsCommand(runner),
		stopCommand(runner, api.NewGateway(dir)),
		questionsCommand(runner),
		answerCommand(runner),
		compactCommand(runner),
		modelsCommand(runner),
		costsCommand(runner),
		usageCommand(runner),
		waitpointsCommand(runner),
		signalCommand(dir, runner),
		authCommand(runner),
	}
}
