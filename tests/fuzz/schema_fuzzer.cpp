#include "fuzz/fuzzing.h"
#include "sampling/schema/compile.h"

// An input that starts with a brace is a schema, and any other is a pattern.
void fuzz(std::string_view input) {
  namespace schema = octavo::sampling::schema;
  const std::string text =
      input.starts_with('{') ? std::string(input) : "{\"pattern\":\"" + std::string(input) + "\"}";
  const schema::Json root = octavo::formats::parse_ordered_json(text, "the schema");
  schema::Document document(root);
  schema::Checks checks;
  schema::to_ebnf(document, {.is_qwen_xml = input.size() % 4 == 0}, checks);
}
