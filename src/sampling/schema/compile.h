#pragma once

#include "sampling/schema/checks.h"
#include "sampling/schema/document.h"

namespace octavo::sampling::schema {

struct Layout {
  // The longest run of white space in JSON. Without a limit, a small model may write white space for ever.
  int max_whitespace = 20;
  // The outermost object is a list of <parameter=name> tags, as in Qwen's calls. Its strings have no quotes.
  bool is_qwen_xml = false;
};

// Returns a grammar in XGrammar's EBNF, and adds the checks that it starts. Every text that passes both is
// valid under the schema. Throws if that cannot be ensured, or if no value is valid.
std::string to_ebnf(Document& document, const Layout& layout, Checks& checks);

}  // namespace octavo::sampling::schema
