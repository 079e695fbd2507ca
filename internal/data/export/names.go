package export

// AddedColumns maps the usual name of each declared column that an export adds to the name that it has there.
func AddedColumns(t Table) map[string]string {
	columns := newLayout(t).columns()
	usual := make([]string, len(columns))
	for i, c := range columns {
		usual[i] = c.name
	}
	nameApart(columns)
	names := map[string]string{}
	for i, c := range columns {
		if !c.fromInput {
			names[usual[i]] = c.name
		}
	}
	return names
}

// OutputColumn is the usual name of the column of an answer's field or, for "", of an answer that has none.
func OutputColumn(field string) string {
	if field == "" {
		return "output"
	}
	return "output_" + field
}
