package libclient

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/ovn-org/libovsdb/model"
	libovsdb "github.com/ovn-org/libovsdb/ovsdb"

	"github.com/ovnverify/ovnverify/internal/ovsdb"
)

// newModel makes the struct that libovsdb's cache wants for a table. It is
// made from the server's schema, so that it fits every release. Its fields are
// the UUID, the columns in their order, and those that the cache indexes by.
func newModel(from *libovsdb.TableSchema, columns []string) (m model.Model, names []string) {
	names = slices.Clone(columns)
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
func (r *replica) rowOf(m model.Model) ovsdb.Row {
	fields := reflect.ValueOf(m).Elem()
	values := make([][]string, r.columns)
	for i := range values {
		values[i] = datumOf(fields.Field(i + 1))
	}
	return r.plan.NewRow(r.name, fields.Field(0).String(), values)
}

func datumOf(field reflect.Value) (d []string) {
	switch field.Kind() {
	case reflect.Pointer:
		if !field.IsNil() {
			d = []string{atomOf(field.Elem())}
		}
	case reflect.Slice:
		d = slices.Grow(d, field.Len())
		for i := range field.Len() {
			d = append(d, atomOf(field.Index(i)))
		}
		slices.Sort(d)
	case reflect.Map:
		var pairs []ovsdb.Pair
		for key, value := range field.Seq2() {
			pairs = append(pairs, ovsdb.Pair{Key: atomOf(key), Value: atomOf(value)})
		}
		d = ovsdb.MapAtoms(pairs)
	default:
		d = []string{atomOf(field)}
	}
	return d
}

func atomOf(value reflect.Value) string {
	if value.Kind() == reflect.String {
		return value.String()
	}
	return fmt.Sprint(value)
}
