package data

import (
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"
)

// The names of the logical schemas.
const (
	DecimalName   = "org.apache.kafka.connect.data.Decimal"
	DateName      = "org.apache.kafka.connect.data.Date"
	TimeName      = "org.apache.kafka.connect.data.Time"
	TimestampName = "org.apache.kafka.connect.data.Timestamp"
)

const (
	// DayMillis is the length of a day in milliseconds.
	DayMillis = 24 * 60 * 60 * 1000
	// maxDigits bounds a decimal's length and scale, and so the cost of printing it.
	maxDigits = 1000
)

var (
	logicalTypes   = map[string]Type{DecimalName: TypeBytes, DateName: TypeInt32, TimeName: TypeInt32, TimestampName: TypeInt64}
	errLongDecimal = fmt.Errorf("a decimal may have at most %d digits, and a scale of at most that", maxDigits)
)

// Logical returns the schema with one of the logical names. A decimal needs the parameter "scale" too.
func Logical(name string, optional bool) *Schema {
	return &Schema{Type: logicalTypes[name], Name: name, Version: new(int32(1)), Optional: optional}
}

// Decimal is Unscaled divided by ten to the power of Scale.
type Decimal struct {
	Unscaled *big.Int
	Scale    int
}

// ParseDecimal reads a number such as 1.50 or 1e3, and keeps its scale.
func ParseDecimal(text string) (Decimal, error) {
	if len(text) > maxDigits {
		return Decimal{}, errLongDecimal
	}
	mantissa, exponent, scientific := strings.Cut(strings.ToLower(text), "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	unscaled, ok := new(big.Int).SetString(whole+fraction, 10)
	power, err := strconv.ParseInt(exponent, 10, 32)
	if !ok || scientific && err != nil || strings.ContainsAny(fraction, "+-") {
		return Decimal{}, errors.New("not a decimal number")
	}
	scale := len(fraction) - int(power)
	if max(scale, -scale) > maxDigits {
		return Decimal{}, errLongDecimal
	}
	return Decimal{unscaled, scale}, nil
}

// String prints the number as Java's BigDecimal does.
func (d Decimal) String() string {
	digits, negative := strings.CutPrefix(d.Unscaled.String(), "-")
	switch exponent := len(digits) - 1 - d.Scale; {
	case d.Scale == 0:
	case d.Scale > 0 && exponent >= -6:
		digits = strings.Repeat("0", max(0, -exponent)) + digits
		digits = digits[:len(digits)-d.Scale] + "." + digits[len(digits)-d.Scale:]
	default:
		digits = fmt.Sprintf("%sE%+d", strings.TrimSuffix(digits[:1]+"."+digits[1:], "."), exponent)
	}
	if negative {
		return "-" + digits
	}
	return digits
}

// Int64 drops the fraction and keeps the low 64 bits.
func (d Decimal) Int64() int64 {
	exact, _ := new(big.Rat).SetString(d.String())
	whole := new(big.Int).Quo(exact.Num(), exact.Denom())
	return int64(whole.And(whole, new(big.Int).SetUint64(1<<64-1)).Uint64())
}

// bytes gives the shortest big-endian two's complement of Unscaled.
func (d Decimal) bytes() []byte {
	n := d.Unscaled
	if n.Sign() < 0 {
		n = new(big.Int).Not(n)
	}
	out := n.FillBytes(make([]byte, n.BitLen()/8+1))
	if d.Unscaled.Sign() < 0 {
		for i := range out {
			out[i] = ^out[i]
		}
	}
	return out
}

func (s *Schema) decimal(raw []byte) (Decimal, error) {
	scale, err := strconv.Atoi(s.Parameter("scale"))
	if err != nil || len(raw) == 0 {
		return Decimal{}, errors.New("a decimal needs a scale and at least one byte")
	}
	if scale > maxDigits || scale < -maxDigits || len(raw) > maxDigits/2 {
		return Decimal{}, errLongDecimal
	}
	n := new(big.Int).SetBytes(raw)
	if raw[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))))
	}
	return Decimal{n, scale}, nil
}

// FromPhysical turns a value of the schema's Type into its logical form, if it has one.
func (s *Schema) FromPhysical(value any) (any, error) {
	want, logical := logicalTypes[s.Name]
	if !logical {
		return value, nil
	}
	if TypeOf(value) != want {
		return nil, fmt.Errorf("a %s must be stored as %s", s.Name, want)
	}
	switch s.Name {
	case DecimalName:
		return s.decimal(value.([]byte))
	case DateName:
		return time.UnixMilli(int64(value.(int32)) * DayMillis).UTC(), nil
	case TimeName:
		if millis := value.(int32); millis >= 0 && millis <= DayMillis {
			return time.UnixMilli(int64(millis)).UTC(), nil
		}
		return nil, errors.New("a time must lie within one day")
	}
	return time.UnixMilli(value.(int64)).UTC(), nil
}

// ToPhysical undoes FromPhysical, and refuses a value that does not fit the schema at its top level.
func (s *Schema) ToPhysical(value any) (any, error) {
	switch v := value.(type) {
	case Decimal:
		if s.Name == DecimalName && s.Parameter("scale") == strconv.Itoa(v.Scale) {
			value = v.bytes()
		}
	case time.Time:
		switch millis := v.UnixMilli(); {
		case s.Name == TimestampName:
			value = millis
		case s.Name == DateName && millis%DayMillis == 0:
			value = int32(millis / DayMillis)
		case s.Name == TimeName && millis >= 0 && millis < DayMillis:
			value = int32(millis)
		}
	case *Struct:
		if len(v.Values) != len(s.Fields) {
			return nil, fmt.Errorf("a struct has %d values where its schema has %d fields", len(v.Values), len(s.Fields))
		}
	}
	if TypeOf(value) != s.Type {
		return nil, fmt.Errorf("this %T does not fit the schema %s", value, strings.TrimSpace(string(s.Type)+" "+s.Name))
	}
	return value, nil
}
