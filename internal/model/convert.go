package model

// Convert maps each item of a list. Nil stays nil and empty stays empty, since JSON tells them apart.
func Convert[From, To any](list []From, convert func(From) To) []To {
	if list == nil {
		return nil
	}
	converted := make([]To, len(list))
	for n, item := range list {
		converted[n] = convert(item)
	}
	return converted
}
