#pragma once

#include "text/reply/syntax.h"

namespace octavo::reply {

// One argument of a tool, in a format that writes strings without quotes. There only the schema can tell "12"
// from 12.
class ArgumentSchema {
 public:
  // `tool` is null if it is unknown. It must outlive this.
  ArgumentSchema(const Tool* tool, const std::string& key);

  // Whether any text is a valid value, and means itself.
  bool is_free_text() const;

  // The value that `text` stands for, as JSON. `is_padded` says that the template puts line breaks around it.
  std::string to_json(std::string_view text, bool is_padded) const;

 private:
  const formats::OrderedJson* branch_for(std::string_view type) const;

  const formats::OrderedJson* root_ = nullptr;
  const formats::OrderedJson* schema_ = nullptr;
};

}  // namespace octavo::reply
