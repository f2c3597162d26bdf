package mcp

func (s *server) addWaitTools() {}
