package sql

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mullion/mullion/pipeline/internal/sql/syntax"
	"github.com/mullion/mullion/record"
)

// A scalar is a built-in scalar function.
type scalar struct {
	// least and most bound the number of arguments.
	least, most int
	// bind is given valid arguments.
	bind func(a *analyser, call *syntax.Call, args []value) value
}

var scalars = map[string]scalar{
	"CARDINALITY":      {1, 1, (*analyser).cardinality},
	"COALESCE":         {1, syntax.MaxTerms, (*analyser).coalesce},
	"CONCAT":           {1, syntax.MaxTerms, (*analyser).concatAll},
	"IF":               {3, 3, (*analyser).ifThenElse},
	"IFNULL":           {2, 2, (*analyser).coalesce},
	"LOWER":            {1, 1, caseMapping("sql_lower")},
	"MOD":              {2, 2, (*analyser).mod},
	"NULLIF":           {2, 2, (*analyser).nullIf},
	"ROUND":            {1, 2, (*analyser).round},
	"TO_TIMESTAMP":     {1, 2, (*analyser).toTimestamp},
	"TO_TIMESTAMP_LTZ": {1, 3, (*analyser).toInstant},
	"UPPER":            {1, 1, caseMapping("sql_upper")},
}

// flinkFunctions are Flink's other built-in scalar functions, which are refused by name.
var flinkFunctions = strings.Fields(`
	ABS ACOS ARRAY_APPEND ARRAY_CONCAT ARRAY_CONTAINS ARRAY_DISTINCT ARRAY_EXCEPT ARRAY_INTERSECT ARRAY_JOIN ARRAY_MAX
	ARRAY_MIN ARRAY_POSITION ARRAY_PREPEND ARRAY_REMOVE ARRAY_REVERSE ARRAY_SLICE ARRAY_SORT ARRAY_UNION ASCII ASIN ATAN
	ATAN2 BIN BTRIM CEIL CEILING CHARACTER_LENGTH CHAR_LENGTH CHR CONCAT_WS CONVERT_TZ COS COSH COT CUME_DIST
	CURRENT_DATABASE CURRENT_DATE CURRENT_ROW_TIMESTAMP CURRENT_TIME CURRENT_TIMESTAMP CURRENT_WATERMARK DATE_FORMAT
	DAYOFMONTH DAYOFWEEK DAYOFYEAR DECODE DEGREES DENSE_RANK E ELEMENT ELT ENCODE ENDSWITH EXP EXTRACT FLOOR FROM_BASE64
	FROM_UNIXTIME GREATEST GROUPING GROUPING_ID GROUP_ID HASH_CODE HEX HOP_PROCTIME HOUR INITCAP INSTR IS_ALPHA
	IS_DECIMAL IS_DIGIT JSON JSON_ARRAY JSON_EXISTS JSON_OBJECT JSON_QUERY JSON_QUOTE JSON_STRING JSON_UNQUOTE JSON_VALUE
	LAG LAST_DAY LEAD LEAST LEFT LN LOCALTIME LOCALTIMESTAMP LOCATE LOG LOG10 LOG2 LPAD LTRIM MAP_ENTRIES MAP_FROM_ARRAYS
	MAP_KEYS MAP_UNION MAP_VALUES MD5 MINUTE MONTH NOW NTILE OBJECT_OF OBJECT_UPDATE OVERLAY PARSE_JSON PARSE_URL
	PERCENT_RANK PI POSITION POWER PRINTF PROCTIME QUARTER RADIANS RAND RAND_INTEGER RANK REGEXP REGEXP_COUNT
	REGEXP_EXTRACT REGEXP_EXTRACT_ALL REGEXP_INSTR REGEXP_REPLACE REGEXP_SUBSTR REPEAT REPLACE REVERSE RIGHT ROW_NUMBER
	RPAD RTRIM SECOND SESSION_PROCTIME SHA1 SHA2 SHA224 SHA256 SHA384 SHA512 SIGN SIN SINH SOURCE_WATERMARK SPLIT
	SPLIT_INDEX SQRT STARTSWITH STR_TO_MAP SUBSTR SUBSTRING TAN TANH TIMESTAMPADD TIMESTAMPDIFF TO_BASE64 TO_DATE
	TRANSLATE TRIM TRUNCATE TRY_PARSE_JSON TUMBLE_PROCTIME TYPEOF UNHEX UNIX_TIMESTAMP URL_DECODE URL_ENCODE UUID WEEK YEAR`)

func (s *scope) function(call *syntax.Call) value {
	name := strings.ToUpper(call.Name)
	if s.isAggregate(call) {
		s.report(call, "the aggregate function %s stands only in SELECT and HAVING, and not inside another", name)
		return value{}
	}
	if _, isWindow := groupWindowOf(call); isWindow {
		s.report(call, "%s(...) stands only in GROUP BY, as a whole key", name)
		return value{}
	}
	if kind, _, isBound := groupWindowBound(call); isBound {
		s.report(call, "%s stands only in the SELECT or HAVING of a query with GROUP BY %s(...)", name, kind)
		return value{}
	}

	args := s.bindAll(call.Args)
	f, known := scalars[name]
	switch {
	case slices.Contains(flinkFunctions, name):
		s.unsupported(call, "the function "+name)
	case !known && s.catalog.refusedFunctions[name]:
	case !known:
		names := slices.Concat(slices.Sorted(maps.Keys(scalars)), s.aggregateNames(), flinkFunctions)
		s.report(call, "unknown function %s%s", quote(call.Name), s.hint(name, "functions", names))
	case call.Distinct || call.Filter != nil:
		s.report(call, "%s is no aggregate function, so it takes neither DISTINCT nor FILTER", name)
	case len(args) < f.least || len(args) > f.most:
		s.report(call, "%s takes %s, not %d", name, argumentCount(f.least, f.most), len(args))
	case !anyInvalid(args...):
		return f.bind(s.analyser, call, args)
	}
	return value{}
}

func argumentCount(least, most int) string {
	switch {
	case most == 1:
		return "one argument"
	case least == most:
		return fmt.Sprintf("%d arguments", least)
	case most == syntax.MaxTerms:
		return fmt.Sprintf("%d or more arguments", least)
	}
	return fmt.Sprintf("%d to %d arguments", least, most)
}

func (a *analyser) cardinality(call *syntax.Call, args []value) value {
	if !args[0].typ.is(record.KindArray, record.KindMap) {
		return a.mismatch(call, "CARDINALITY", "an ARRAY or a MAP", args...)
	}
	return a.call(call, "sql_cardinality", intType, args...)
}

func (a *analyser) coalesce(call *syntax.Call, args []value) value {
	has := func(t dataType) bool {
		return slices.ContainsFunc(args, func(v value) bool { return v.typ.Type == t.Type })
	}
	if has(floatType) {
		// Flink has other rules here than for CASE: a DOUBLE wins wherever it stands, and a FLOAT wins over a DECIMAL.
		widest := floatType
		if has(doubleType) {
			widest = doubleType
		}
		for i, arg := range args {
			if arg.typ.isNumber() {
				args[i] = a.cast(call, arg, widest)
			}
		}
	}
	args, ok := a.unify(call, "the arguments of "+strings.ToUpper(call.Name), args)
	if !ok {
		return value{}
	}
	return a.call(call, "coalesce", args[0].typ, args...)
}

func (a *analyser) concatAll(call *syntax.Call, args []value) value {
	if slices.ContainsFunc(args, func(v value) bool { return !v.typ.is(record.KindString, record.KindNull) }) {
		return a.mismatch(call, "CONCAT", "strings", args...)
	}
	joined := a.cast(call, args[0], stringType)
	for _, arg := range args[1:] {
		joined = a.concat(call, joined, arg)
	}
	return joined
}

func (a *analyser) ifThenElse(call *syntax.Call, args []value) value {
	if !args[0].typ.is(record.KindBool) {
		return a.mismatch(call, "IF", "a BOOLEAN and two results", args...)
	}
	return a.choose(call, "the results of IF", args[:1], args[1:])
}

func (a *analyser) nullIf(call *syntax.Call, args []value) value {
	same := a.compare(call, "=", args[0], args[1])
	return a.call(call, "case", args[0].typ, same, nullOf(args[0].typ), args[0])
}

func (a *analyser) mod(call *syntax.Call, args []value) value {
	return a.arithmetic(call, "%", args[0], args[1])
}

func caseMapping(function string) func(*analyser, *syntax.Call, []value) value {
	return func(a *analyser, call *syntax.Call, args []value) value {
		if !args[0].typ.is(record.KindString) {
			return a.mismatch(call, strings.ToUpper(call.Name), "a string", args...)
		}
		return a.call(call, function, args[0].typ, args...)
	}
}

func (a *analyser) round(call *syntax.Call, args []value) value {
	x, digits := args[0], bigint(0)
	if len(args) > 1 {
		digits = args[1]
	}
	if !x.typ.isNumber() || !digits.typ.is(record.KindInt) {
		return a.mismatch(call, "ROUND", "a number and, if wanted, a count of digits", args...)
	}
	result := x.typ
	if count, ok := digits.constant(); ok && result.is(record.KindDecimal) && count.Int() < int64(result.Scale) {
		scale := int(max(count.Int(), 0))
		result = decimal(min(result.Precision-result.Scale+1+scale, record.MaxPrecision), scale)
	}
	return a.call(call, "sql_round", result, x, digits)
}

func (a *analyser) toTimestamp(call *syntax.Call, args []value) value {
	switch {
	case len(args) > 1:
		a.unsupported(call, "TO_TIMESTAMP with a pattern")
		return value{}
	case !args[0].typ.is(record.KindString):
		return a.mismatch(call, "TO_TIMESTAMP", "a string", args...)
	}
	return a.castWith("sql_try_cast", call, args[0], timestampType)
}

func (a *analyser) toInstant(call *syntax.Call, args []value) value {
	if !args[0].typ.is(record.KindInt) {
		a.unsupported(call, "TO_TIMESTAMP_LTZ of "+args[0].typ.String())
		return value{}
	}
	precision := bigint(3)
	if len(args) > 1 {
		precision = args[1]
	}
	digits, _ := precision.constant()
	millisPerUnit, known := map[int64]int64{0: 1000, 3: 1}[digits.Int()]
	if len(args) > 2 || digits.Kind() != record.KindInt || !known {
		a.report(call, "TO_TIMESTAMP_LTZ takes a number and then 0 if that counts seconds, or 3 if milliseconds")
		return value{}
	}
	return a.call(call, "sql_from_epoch", instantType, args[0], bigint(millisPerUnit))
}
