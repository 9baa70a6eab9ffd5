package records

// The cases that run through both lifeboat and Java: every transform meets every input.

const logical = `"version":1,"name":"org.apache.kafka.connect.data.`

var plainInputs = []string{
	"",
	`{"id":7,"name":"Zoë \"q\" \\ \n\u0001 😀","price":12.75,"at":1703980799123,"day":"2023-12-30 11:22:33.044","ok":true,"none":null,` +
		`"tags":["a",1,null],"inner":{"z":1,"a.b":{"c":2e10},"gone":null}}`,
	`{"id":-300,"name":"12","price":-3e9}`,
	`{"a":1,"b":2,"c":3,"d":4,"e":5,"f":6,"g":7,"h":8,"i":9,"j":10,"k":11,"id":12}`,
	`{"id":1,"name":"x"}`, `{}`, `"17"`, `1703980799123`, `[0.001,0.0001,1e7,9999999.0,-0.0,1.5e300]`, `false`, `{"id":`,
}

var schemaInputs = []string{
	`{"schema":{"type":"struct","name":"shop.Order","version":2,"doc":"d","parameters":{"z":"1","a":"2"},"fields":[` +
		`{"field":"id","type":"int32"},{"field":"name","type":"string","optional":true,"default":"5"},` +
		`{"field":"price","type":"bytes",` + logical + `Decimal","parameters":{"scale":"2"}},` +
		`{"field":"at","type":"int64",` + logical + `Timestamp"},{"field":"day","type":"string"},{"field":"ok","type":"boolean"},` +
		`{"field":"none","type":"int16","optional":true},{"field":"tags","type":"array","items":{"type":"float"}},` +
		`{"field":"inner","type":"struct","optional":true,"fields":[{"field":"z","type":"int8"},{"field":"d","type":"int32",` + logical + `Date"}]}]},` +
		`"payload":{"id":7,"name":null,"price":"+wU=","at":1703980799123,"day":"2023-12-30 11:22:33.044","ok":true,"tags":[1.1,2],"inner":{"z":1,"d":19000}}}`,
	`{"schema":{"type":"struct","optional":true,"fields":[{"field":"id","type":"double"},{"field":"name","type":"string"},` +
		`{"field":"inner","type":"struct","optional":true,"fields":[{"field":"z","type":"int8"}]}]},"payload":{"id":1e10,"name":"n"}}`,
	`{"schema":{"type":"struct","optional":true,"fields":[{"field":"id","type":"int64"}]},"payload":null}`,
	`{"schema":{"type":"map","keys":{"type":"int32"},"values":{"type":"string"}},"payload":[[17,"a"],[2,"b"]]}`,
	`{"schema":{"type":"map","keys":{"type":"string"},"values":{"type":"int32",` + logical + `Time"}},"payload":{"z":1,"id":3600000}}`,
	`{"schema":{"type":"int64","optional":true},"payload":1703980799123}`,
	`{"schema":{"type":"string"},"payload":null}`,
	`{"schema":null,"payload":{"id":1}}`,
	`{"id":1}`,
}

// A transform is its class and options, separated by semicolons. Those that start with "p." are a predicate's.
var transformCases = []string{
	"Cast$Value;spec=id:int8,price:int32,ok:string,none:float64",
	"Cast$Value;spec=id:string,price:string,at:string",
	"Cast$Value;spec=id:boolean,price:float32,at:int64,ok:int16",
	"Cast$Value;spec=name:int64", "Cast$Value;spec=name:int64;replace.null.with.default=false",
	"Cast$Value;spec=string", "Cast$Value;spec=float64", "Cast$Key;spec=id:string", "Cast$Value;spec=id:date",
	"ExtractField$Value;field=id", "ExtractField$Value;field=name", "ExtractField$Key;field=id",
	"ExtractField$Value;field=inner.z;field.syntax.version=V2", "ExtractField$Value;field=inner.`a.b`.c;field.syntax.version=V2",
	"Flatten$Value", "Flatten$Value;delimiter=_",
	"HeaderFrom$Value;fields=id,name;headers=a,b;operation=move",
	"HeaderFrom$Value;fields=price,at,tags,inner,none;headers=a,b,c,d,e;operation=copy",
	"HoistField$Value;field=all", "HoistField$Key;field=all",
	"InsertField$Value;topic.field=t!;partition.field=p?;offset.field=o;timestamp.field=ts;static.field=s;static.value=v",
	"InsertField$Value;static.field=id;static.value=v",
	"MaskField$Value;fields=id,name,ok,at,tags,none", "MaskField$Value;fields=id,name;replacement=9",
	"ReplaceField$Value;exclude=name,tags;renames=id:key", "ReplaceField$Value;include=id,name,price", "ReplaceField$Value;renames=id",
	"SetSchemaMetadata$Value;schema.name=x.Y;schema.version=9", "SetSchemaMetadata$Value;schema.version=0",
	"TimestampConverter$Value;field=at;target.type=string;format=EEE, d MMM yy 'at' hh:mm:ss.SSS a Z XXX z '' EEEE MMMM D",
	"TimestampConverter$Value;field=day;target.type=unix;format=yyyy-MM-dd HH:mm:ss.SSS;unix.precision=microseconds",
	"TimestampConverter$Value;field=day;target.type=Date;format=yyyy-MM-dd",
	"TimestampConverter$Value;field=at;target.type=Time", "TimestampConverter$Value;field=at;target.type=unix;unix.precision=seconds",
	"TimestampConverter$Value;target.type=Timestamp;unix.precision=microseconds",
	"ValueToKey;fields=name,id", "ValueToKey;fields=id,price,ok",
	`RegexRouter;regex=(\w+)\.(?<c>.*);replacement=${c}_$1x$10\$`, "RegexRouter;regex=shop;replacement=x", "RegexRouter;regex=s.*?;replacement=x",
	"TimestampRouter", "TimestampRouter;topic.format=${timestamp}.${topic};timestamp.format=YYYY-ww-HH",
	"InsertHeader;header=n;value.literal=1.50", "DropHeaders;headers=h,x", "Filter",
	"Filter;p.type=RecordIsTombstone", "Filter;p.type=RecordIsTombstone;negate=true",
	"Filter;p.type=HasHeaderKey;p.name=h", "Filter;p.type=TopicNameMatches;p.pattern=shop", `Filter;p.type=TopicNameMatches;p.pattern=shop\..*`,
}

var headerCases = []string{
	"", "text", "null", "true", "True", "007", "-129", "70000", "5000000000", "1.0", "1.50", "0.1", "1e3", "12345678901234567890123",
	"3.141592653589793", "2023-12-30", "11:22:33.044Z", "2023-12-30T11:22:33.044Z", "a, b", "1-2", "ü",
}

var binaryCases = []string{"", "\x01", "\x02", "\xff\xfe", "\x3f\xc0\x00\x01", "\xc0\x09\x21\xfb\x54\x44\x2d\x18"}
