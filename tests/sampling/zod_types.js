// Prints the JSON schemas of everyday zod types, each with a value that zod accepts.
const { z } = require(process.argv[2]);

const pet = (kind, more) => z.object({ kind: z.literal(kind), ...more });
const tree = z.object({ name: z.string(), get children() { return z.array(tree); } });
const id = "0f8fad5b-d9cb-469f-a165-70867728950e";

const types = {
  string: [z.string(), 'a "b"\n'], nonempty: [z.string().min(1), "é"], short: [z.string().max(500), "a\\b"],
  length: [z.string().length(2), "🦉a"], regex: [z.string().regex(/\d/), "flat 4b"],
  slug: [z.string().regex(/^[a-z0-9]+(?:-[a-z0-9]+)*$/).max(80), "a-b"],
  password: [z.string().min(8).regex(/[A-Z]/).regex(/[0-9]/), "hunter2 Hunter"],
  lookaheads: [z.string().regex(/^(?=.*[a-z])(?=.*[A-Z])(?=.*\d).{8,64}$/), "Passw0rd!"],
  letters: [z.string().regex(/^\p{L}+$/u), "Zoë"], word: [z.string().regex(/\bcat\b/), "a cat."],
  startsWith: [z.string().startsWith("sk-"), "sk-1"], endsWith: [z.string().endsWith(".md"), "a b.md"],
  includes: [z.string().includes("@"), "a@b"], both: [z.string().startsWith("a").endsWith("z"), "a to z"],
  lowercase: [z.string().lowercase(), "so it is"], uppercase: [z.string().uppercase(), "NO!"],
  trimmed: [z.string().trim().min(1).max(100), "a"], email: [z.email(), "first.last+tag@mail.example.org"],
  shortEmail: [z.email().max(254), "a@b.co"], url: [z.url(), "https://example.org/a?b=c#d"],
  httpUrl: [z.httpUrl(), "http://example.org"], shortUrl: [z.url().max(2048), "https://example.org/a%20b"],
  https: [z.url().startsWith("https://"), "https://example.org"], hostname: [z.hostname(), "a.example.org"],
  uuid: [z.uuid(), id], uuidv4: [z.uuidv4(), id], guid: [z.guid(), id],
  uuidv7: [z.uuidv7(), "018f6b2e-7c1a-7abc-8def-0123456789ab"], nanoid: [z.nanoid(), "V1StGXR8_Z5jdHi6B-myT"],
  cuid: [z.cuid(), "cjld2cjxh0000qzrmn831i7rn"], cuid2: [z.cuid2(), "tz4a98xxat96iws9zmbrgj3a"],
  ulid: [z.ulid(), "01ARZ3NDEKTSV4RRFFQ69G5FAV"], xid: [z.xid(), "9m4e2mr0ui3e8a215n4g"],
  ksuid: [z.ksuid(), "0ujsswThIGTUYm2K8FjOOfXtY1K"], emoji: [z.emoji(), "🦉"], e164: [z.e164(), "+4930123456"],
  ipv4: [z.ipv4(), "192.0.2.1"], ipv6: [z.ipv6(), "2001:db8::1"], cidrv4: [z.cidrv4(), "192.0.2.0/24"],
  cidrv6: [z.cidrv6(), "2001:db8::/32"], mac: [z.mac(), "00:1a:2b:3c:4d:5e"], hex: [z.hex(), "c0ffee"],
  base64: [z.base64(), "b3ds/w=="], base64url: [z.base64url(), "b3ds_w"], md5: [z.hash("md5"), "a".repeat(32)],
  date: [z.iso.date(), "2024-02-29"], time: [z.iso.time(), "19:40"], seconds: [z.iso.time({ precision: 0 }), "19:40:05"],
  datetime: [z.iso.datetime(), "2026-01-02T03:04:05.678Z"],
  offset: [z.iso.datetime({ offset: true }), "2026-01-02T03:04:05+01:00"],
  local: [z.iso.datetime({ local: true }), "2026-01-02T03:04:05"], duration: [z.iso.duration(), "P1DT2H"],
  template: [z.templateLiteral([z.number(), z.enum(["px", "em"])]), "1.5em"],
  number: [z.number(), -1.5e-9], int: [z.int(), -9007199254740991], int32: [z.int32(), 2147483647],
  uint32: [z.uint32(), 4294967295], float32: [z.float32(), 1e30], float64: [z.float64(), 6.02e23],
  positive: [z.number().positive(), 1e-7], negative: [z.number().negative(), -0.001],
  nonnegative: [z.number().nonnegative(), 0], unit: [z.number().min(0).max(1), 0.12345678901234566],
  latitude: [z.number().gte(-90).lte(90), -0.1275862], open: [z.number().gt(0).lt(1), 0.9999999],
  count: [z.int().positive(), 12], rating: [z.int().min(1).max(5), 5], fives: [z.int().multipleOf(5), -35],
  thousands: [z.int().multipleOf(1000), 12000], halves: [z.number().multipleOf(0.5).min(0).max(5), 4.5],
  boolean: [z.boolean(), false], null: [z.null(), null], any: [z.any(), { a: [1] }], unknown: [z.unknown(), "a"],
  literal: [z.literal("a/b"), "a/b"], literals: [z.literal([1, "a", true]), true], enum: [z.enum(["a", "ü"]), "ü"],
  nativeEnum: [z.enum({ A: 1, B: 2 }), 2], nullable: [z.string().nullable(), null], nullish: [z.int().nullish(), 3],
  defaulted: [z.string().default("a"), "b"], described: [z.string().describe("A name."), "b"],
  caught: [z.number().catch(0), 1], readonly: [z.array(z.string()).readonly(), ["a"]], json: [z.json(), { a: [null] }],
  array: [z.array(z.number()), [1, 2.5]], bounded: [z.array(z.string()).min(1).max(3), ["a", "a"]],
  long: [z.array(z.int()).max(1000), [...Array(200).keys()]], matrix: [z.array(z.array(z.number()).length(2)), [[1, 2]]],
  tuple: [z.tuple([z.string(), z.int()]), ["a", 1]], rest: [z.tuple([z.string()], z.int()), ["a", 1, 2]],
  object: [z.object({ a: z.string(), b: z.int().optional() }), { a: "x" }], empty: [z.object({}), {}],
  partial: [z.object({ a: z.string(), b: z.int() }).partial(), { b: 1 }],
  strict: [z.strictObject({ a: z.string() }), { a: "x" }], loose: [z.looseObject({ a: z.string() }), { a: "x", ab: 1 }],
  catchall: [z.object({ a: z.string() }).catchall(z.int()), { a: "x", b: 1 }],
  never: [z.object({ a: z.string(), b: z.never().optional() }), { a: "x" }],
  record: [z.record(z.string(), z.int()), { "a b": 1 }], enumRecord: [z.record(z.enum(["a", "b"]), z.int()), { a: 1, b: 2 }],
  partialRecord: [z.partialRecord(z.enum(["a", "b"]), z.int()), { b: 2 }], uuidRecord: [z.record(z.uuid(), z.int()), { [id]: 1 }],
  patternRecord: [z.record(z.string().regex(/^x-/), z.string()), { "x-a": "b" }],
  union: [z.union([z.string(), z.number()]), 1], xor: [z.xor([z.string(), z.number()]), "a"],
  objects: [z.union([z.object({ a: z.int() }), z.object({ b: z.int() })]), { b: 1 }],
  discriminated: [z.discriminatedUnion("kind", [pet("cat", { lives: z.int() }), pet("dog")]), { kind: "cat", lives: 9 }],
  intersection: [z.intersection(z.looseObject({ a: z.int() }), z.looseObject({ b: z.int() })), { a: 1, b: 2 }],
  closedIntersection: [z.object({ a: z.int() }).and(z.object({ b: z.int() })), { a: 1, b: 2 }],
  narrowed: [z.intersection(z.string().min(2), z.string().max(4)), "abc"],
  recursive: [tree, { name: "a", children: [{ name: "b", children: [] }] }],
  piped: [z.string().pipe(z.email()), "a@b.co"], branded: [z.string().brand("Id"), "a"],
};

const entries = Object.entries(types).map(([name, [type, value]]) => {
  type.parse(value);
  const schemas = ["draft-2020-12", "draft-7"].map((target) => z.toJSONSchema(z.object({ v: type }), { target }));
  return [name, { schemas, value: { v: value } }];
});
console.log(JSON.stringify(Object.fromEntries(entries)));
