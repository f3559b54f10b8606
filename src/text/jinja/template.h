#pragma once

#include <string>

#include "text/jinja/syntax.h"

namespace octavo::jinja {

// A Jinja template, rendered as transformers renders chat templates. Threads may share it.
class Template {
 public:
  // `name` appears in error messages. A syntax error throws bad_file here, and a failure in render throws
  // invalid_input.
  Template(std::string_view source, std::string name);

  Text render(const Entries& variables) const;

 private:
  std::string name_;
  Node root_;
};

}  // namespace octavo::jinja
