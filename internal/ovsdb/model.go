package ovsdb

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/ovn-org/libovsdb/model"
	libovsdb "github.com/ovn-org/libovsdb/ovsdb"
)

// newModel makes the struct that libovsdb's cache wants for a table. It is
// made from the server's schema, so that it fits every release. Its fields are
// the UUID, the columns in their order, and those that the cache indexes by.
func newModel(from *libovsdb.TableSchema, columns []column) (m model.Model, names []string) {
	for _, c := range columns {
		names = append(names, c.name)
	}
	for _, name := range slices.Concat(from.Indexes...) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	var fields []reflect.StructField
	for i, name := range append([]string{"_uuid"}, names...) {
		fields = append(fields, reflect.StructField{
			Name: fmt.Sprint("F", i), Type: libovsdb.NativeType(from.Column(name)),
			Tag: reflect.StructTag(fmt.Sprintf("ovsdb:%q", name)),
		})
	}
	return reflect.New(reflect.StructOf(fields)).Interface(), names
}

// rowOf converts a struct from newModel.
func (t *table) rowOf(m model.Model) Row {
	fields := reflect.ValueOf(m).Elem()
	row := t.newRow(fields.Field(0).String())
	for i := range t.columns {
		row.values[i] = datumOf(fields.Field(i + 1))
	}
	return row
}

func datumOf(field reflect.Value) (d datum) {
	switch field.Kind() {
	case reflect.Pointer:
		if !field.IsNil() {
			d = datum{atomOf(field.Elem())}
		}
	case reflect.Slice:
		d = slices.Grow(d, field.Len())
		for i := range field.Len() {
			d = append(d, atomOf(field.Index(i)))
		}
		slices.Sort(d)
	case reflect.Map:
		var pairs []pair
		for key, value := range field.Seq2() {
			pairs = append(pairs, pair{atomOf(key), atomOf(value)})
		}
		d = mapDatum(pairs)
	default:
		d = datum{atomOf(field)}
	}
	return d
}

func atomOf(value reflect.Value) string {
	if value.Kind() == reflect.String {
		return value.String()
	}
	return fmt.Sprint(value)
}
