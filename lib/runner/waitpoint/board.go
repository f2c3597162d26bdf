package waitpoint

import "context"

type Board struct{}

func (*Board) Run(context.Context) {}
func (*Board) Awaits(string) bool  { return false }
