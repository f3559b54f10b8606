#include "formats/json.h"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include <boost/algorithm/string/replace.hpp>

#include "base/fail.h"
#include "base/text_file.h"
#include "formats/exact_json.h"
#include "formats/failed_download.h"

namespace octavo::formats {
namespace {

// Limits the depth, because copying, comparing and printing a document recurse. It also limits the keys of an
// ordered document, whose objects compare each new key with all earlier ones.
void check_json_shape(std::string_view text, std::string_view source, bool ordered) {
  std::array<int, kMaxJsonDepth + 1> keys{};  // The keys so far of the open object at each depth.
  std::int64_t comparisons = 0;
  int depth = 0;
  bool in_string = false;
  const char* bytes = text.data();
  for (std::size_t at = 0, size = text.size(); at < size; ++at) {
    const char byte = bytes[at];
    if (byte == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (byte == '\\') ++at;
    } else if (byte == ':' && ordered) {
      comparisons += keys[depth]++;
      if (comparisons > std::int64_t{kMaxOrderedKeys} * kMaxOrderedKeys / 2) {
        fail(ErrorKind::bad_file,
             "{} has too many keys; the limit is one object of {}, or several smaller ones", source,
             kMaxOrderedKeys);
      }
    } else if (byte == ']' || byte == '}') {
      keys[depth] = 0;
      depth = std::max(depth - 1, 0);
    } else if ((byte == '[' || byte == '{') && ++depth > kMaxJsonDepth) {
      fail(ErrorKind::bad_file, "{} is nested more than {} levels deep", source, kMaxJsonDepth);
    }
  }
}

enum class BigIntegers { rounded, exact };

// Builds an ordered document from the parser's events. The library's own builder copies all of an object's
// values each time that the object grows.
class OrderedBuilder {
 public:
  explicit OrderedBuilder(BigIntegers big_integers) : big_integers_(big_integers) {}

  OrderedJson build(std::string_view text) {
    OrderedJson::sax_parse(text.data(), text.data() + text.size(), this);
    return std::move(values_.back());
  }

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(std::int64_t value) { return add(value); }
  bool number_unsigned(std::uint64_t value) { return add(value); }
  bool string(std::string& value) { return add(std::move(value)); }
  bool binary(OrderedJson::binary_t& /*value*/) { return false; }  // JSON text has none.
  bool key(std::string& name) { return add(std::move(name)); }
  bool start_array(std::size_t /*size*/) { return open(); }
  bool start_object(std::size_t /*size*/) { return open(); }

  bool number_float(double value, const std::string& spelling) {
    const bool is_integer = spelling.find_first_not_of("-0123456789") == std::string::npos;
    if (!is_integer || big_integers_ == BigIntegers::rounded) return add(value);
    return add(OrderedJson::binary(std::vector<std::uint8_t>(spelling.begin(), spelling.end())));
  }

  bool end_array() {
    const auto first = values_.begin() + starts_.back();
    return close(
        OrderedJson::array_t(std::make_move_iterator(first), std::make_move_iterator(values_.end())));
  }

  bool end_object() {
    OrderedJson object = OrderedJson::object();
    auto& members = object.get_ref<OrderedJson::object_t&>();
    members.reserve((std::ssize(values_) - starts_.back()) / 2);
    for (auto name = values_.begin() + starts_.back(); name != values_.end(); name += 2) {
      members[name->get_ref<const std::string&>()] = std::move(name[1]);
    }
    return close(std::move(object));
  }

  template <class Exception>
  bool parse_error(std::size_t /*at*/, const std::string& /*token*/, const Exception& error) {
    throw error;
  }

 private:
  bool add(OrderedJson value) {
    values_.push_back(std::move(value));
    return true;
  }

  bool open() {
    starts_.push_back(std::ssize(values_));
    return true;
  }

  bool close(OrderedJson container) {
    values_.resize(starts_.back());
    starts_.pop_back();
    return add(std::move(container));
  }

  BigIntegers big_integers_;
  std::vector<OrderedJson> values_;     // The items of all open arrays, and keys and values of open objects.
  std::vector<std::ptrdiff_t> starts_;  // Where each open array or object begins in `values_`.
};

void dump_exactly(const OrderedJson& json, std::string& out) {
  if (const auto digits = big_integer(json)) {
    out += *digits;
  } else if (!json.is_structured()) {
    out += json.dump(-1, ' ', false, OrderedJson::error_handler_t::replace);
  } else {
    out += json.is_object() ? '{' : '[';
    for (auto member = json.begin(); member != json.end(); ++member) {
      if (member != json.begin()) out += ',';
      if (json.is_object()) {
        dump_exactly(member.key(), out);
        out += ':';
      }
      dump_exactly(*member, out);
    }
    out += json.is_object() ? '}' : ']';
  }
}

template <class Parse>
auto parse_checked(std::string_view text, std::string_view source, const Parse& parse) {
  decltype(parse()) document;
  try {
    document = parse();
  } catch (const Json::exception& error) {
    std::string_view reason = error.what();
    reason.remove_prefix(reason.find("] ") + 2);  // Drops the prefix "[json.exception.NAME.NUMBER] ".
    fail(ErrorKind::bad_file, "{} is not valid JSON: {}", source, base::printable(reason, 240));
  }
  // The parser takes a NUL for the end of the text, and would drop what follows it.
  if (const std::size_t nul = text.find('\0'); nul != std::string_view::npos) {
    fail(ErrorKind::bad_file, "{} is not valid JSON: byte {} is a NUL", source, nul);
  }
  return document;
}

}  // namespace

Json parse_json(std::string_view text, std::string_view source) {
  check_json_shape(text, source, /*ordered=*/false);
  return parse_checked(text, source, [&] { return Json::parse(text.data(), text.data() + text.size()); });
}

OrderedJson parse_ordered_json(std::string_view text, std::string_view source) {
  check_json_shape(text, source, /*ordered=*/true);
  return parse_checked(text, source, [&] { return OrderedBuilder(BigIntegers::rounded).build(text); });
}

OrderedJson parse_exact_json(std::string_view text, std::string_view source) {
  check_json_shape(text, source, /*ordered=*/true);
  return parse_checked(text, source, [&] { return OrderedBuilder(BigIntegers::exact).build(text); });
}

std::string dump_exact_json(const OrderedJson& json) {
  std::string text;
  dump_exactly(json, text);
  return text;
}

std::optional<std::string_view> big_integer(const OrderedJson& json) {
  if (!json.is_binary()) return std::nullopt;
  const auto& digits = json.get_binary();
  return std::string_view(reinterpret_cast<const char*>(digits.data()), digits.size());
}

Json read_json_file(const std::filesystem::path& path, bool reads_infinity) {
  std::string text;
  try {
    text = base::read_text_file(path);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::invalid_input) throw;
    throw Error(ErrorKind::bad_file, error.what());
  }
  refuse_failed_download(text, path.string());
  // Python writes this word for an infinite number, which Mamba's configs have. JSON has no such word.
  if (reads_infinity) boost::replace_all(text, "Infinity", "3.4e+038");
  return parse_json(text, path.string());
}

}  // namespace octavo::formats
