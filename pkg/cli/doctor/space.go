package doctor

// checkSpace repeats what the server has recorded. The check of the store covers a server that refuses to serve.
func checkSpace(s *snapshot) (findings []Finding) {
	record := s.record.value
	if record.Unavailable != "" {
		return nil
	}
	if advice := record.Shortage.Store; advice != "" {
		findings = found(Error, "the store is full, and takes no new jobs", advice)
	}
	if advice := record.Shortage.Snapshots; advice != "" {
		findings = append(findings, found(Warning, "snapshots give way to the store", advice)...)
	}
	return findings
}
