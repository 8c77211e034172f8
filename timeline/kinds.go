package timeline

// KindsOf returns the kind of each payload.
func KindsOf(payloads ...Payload) (kinds []Kind) {
	for _, payload := range payloads {
		kinds = append(kinds, payload.Kind())
	}
	return kinds
}
