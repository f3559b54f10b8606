#include "options/reader.h"

#include <fmt/format.h>

#include <charconv>

#include "base/fail.h"
#include "base/os/environment.h"
#include "base/os/folder.h"
#include "base/text_file.h"
#include "base/unicode.h"
#include "options/device_sections.h"
#include "options/paths.h"
#include "options/table.h"

namespace octavo::options {
namespace {

constexpr double kMaxBytes = 0x1p60;

// Nothing unless the whole text is a number.
template <class Number>
std::optional<Number> to_number(const std::string& text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

// K, KB and KiB all mean 1,024 bytes, in any case.
std::optional<double> bytes_in_unit(std::string_view given) {
  std::string unit = base::ascii_lower(given);
  std::erase(unit, ' ');
  if (unit.empty() || unit == "b") return 1;
  double bytes = 1;
  for (const std::string prefix : {"k", "m", "g", "t"}) {
    bytes *= 1024;
    if (unit == prefix || unit == prefix + "b" || unit == prefix + "ib") return bytes;
  }
  return std::nullopt;
}

}  // namespace

Reader::Reader(const Values& given) : values_(resolve_aliases(given)) {
  backend_ = get(kTable.backend);
  if (backend_ == BackendKind::openvino) {
    unused_devices_ = apply_device_sections(
        values_, {get(kTable.device, Stage::prefill), get(kTable.device, Stage::generate)});
  }
  check_keys(values_, backend_);
}

std::filesystem::path Reader::get(const Option<CacheFolder>& option) const {
  if (const auto given = find(option)) return *given;
  const std::filesystem::path cache = base::user_cache_folder();
  if (cache.empty() || option.type.name.empty()) return {};
  const std::filesystem::path folder = cache / "octavo" / option.type.name;
  return base::make_writable_folder(folder) ? folder : std::filesystem::path();
}

int Reader::parse(const std::string& key, const Integer& type) const {
  const std::optional<int> number = to_number<int>(nonempty_text(key));
  if (!number || *number < type.least || *number > type.most)
    refuse(key, fmt::format("a whole number from {} to {}", type.least, type.most));
  if (*number % type.multiple_of != 0) refuse(key, fmt::format("a multiple of {}", type.multiple_of));
  return *number;
}

float Reader::parse(const std::string& key, const Fraction& /*type*/) const {
  const std::optional<float> number = to_number<float>(nonempty_text(key));
  if (!(number >= 0 && number <= 1)) refuse(key, "a number from 0 to 1");
  return *number;
}

std::uint64_t Reader::parse(const std::string& key, const Size& /*type*/) const {
  const std::string& text = nonempty_text(key);
  double amount = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), amount);
  const double bytes = amount * bytes_in_unit({end, text.data() + text.size()}).value_or(0);
  if (error != std::errc() || !(bytes >= 1 && bytes < kMaxBytes)) refuse(key, "a size such as 512M or 4G");
  return static_cast<std::uint64_t>(bytes);
}

std::string Reader::parse(const std::string& key, const Text& type) const {
  const std::string& text = nonempty_text(key);
  if (type.letters == Text::Letters::lower) return base::ascii_lower(text);
  if (type.letters == Text::Letters::upper) return base::ascii_upper(text);
  return text;
}

std::filesystem::path Reader::parse(const std::string& key, const CacheFolder& type) const {
  std::filesystem::path folder = folder_to_write(key, values_.at(key));
  if (!folder.empty() && !type.name.empty() && !base::make_writable_folder(folder)) {
    fail(ErrorKind::io, "cannot write to {}; set {} to another folder, or to none",
         base::printable(folder.string()), key);
  }
  return folder;
}

int Reader::parse_name(const std::string& key, const Names& type) const {
  const std::string given = base::ascii_lower(nonempty_text(key));
  std::vector<std::string_view> names;
  for (const auto& [name, value] : type.entries()) {
    if (name == given) return value;
    names.push_back(name);
  }
  refuse(key, fmt::format("{}", fmt::join(names, " or ")));
}

const std::string& Reader::nonempty_text(const std::string& key) const {
  const std::string& text = values_.at(key);
  if (text.empty()) fail(ErrorKind::invalid_argument, "{} is empty; give it a value or leave it out", key);
  return text;
}

void Reader::refuse(const std::string& key, std::string_view expected) const {
  fail(ErrorKind::invalid_argument, "{} is '{}', but must be {}", key, base::printable(values_.at(key)),
       expected);
}

}  // namespace octavo::options
