#include "model/family.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/fail.h"
#include "base/text_file.h"

namespace octavo::model {
namespace {

[[noreturn]] void refuse_architecture(std::string_view name, std::string_view source) {
  std::vector<std::string_view> known;
  for (const Family& family : all_families()) known.push_back(family.name);
  fail(ErrorKind::bad_file, "{}: the architecture '{}' is not supported; use a model of one of these: {}",
       source, base::printable(name), fmt::join(known, ", "));
}

}  // namespace

Family family_of_model_type(std::string_view model_type, std::string_view source) {
  for (const Family& family : all_families()) {
    if (std::ranges::count(family.model_types, model_type) > 0) return family;
  }
  refuse_architecture(model_type, source);
}

Family family_of_gguf_architecture(std::string_view architecture, std::string_view source) {
  for (const Family& family : all_families()) {
    if (std::ranges::count(family.gguf_architectures, architecture) > 0) return family;
  }
  refuse_architecture(architecture, source);
}

}  // namespace octavo::model
