// Parses the TraceQL query on standard input with Grafana's grammar. Prints, as JSON, the offsets
// of its syntax errors and the attributes it names.
const { parser } = require("@grafana/lezer-traceql");

const query = require("node:fs").readFileSync(0, "utf8");
const errors = [];
const attributes = [];
parser.parse(query).iterate({
  enter({ type, from, to }) {
    if (type.isError) errors.push(from);
    if (type.name === "AttributeField") attributes.push(query.slice(from, to));
  },
});
console.log(JSON.stringify({ errors, attributes }));
