#include "server/api/field.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/nearest.h"
#include "base/text_file.h"

namespace octavo::server::api {
namespace {

constexpr std::size_t kMaxItems = 65536;
constexpr std::size_t kMaxIgnored = 16;
constexpr std::size_t kLongestName = 40;
constexpr double kMaxMagnitude = 1e30;  // Well within the range of a float.

}  // namespace

bool Field::is_blank() const {
  return !*this || *value_ == false || *value_ == 0 || *value_ == Json("") || value_->empty();
}

void Field::refuse(std::string_view complaint) const {
  throw Refusal(400, fmt::format("{} {}", base::printable(path_), complaint), base::printable(path_));
}

const Field& Field::required() const {
  if (!*this) refuse("is missing; add it");
  return *this;
}

Field Field::operator[](const std::string& key) const {
  const Json* member = *this && object().contains(key) ? &object()[key] : nullptr;
  return {member, path_.empty() ? key : path_ + "." + key};
}

std::vector<Field> Field::items() const {
  std::vector<Field> fields;
  if (!*this) return fields;
  if (!is_list()) refuse("must be a list");
  if (value_->size() > kMaxItems) refuse(fmt::format("has more than {} items; send fewer", kMaxItems));
  for (const Json& item : *value_) fields.emplace_back(&item, fmt::format("{}[{}]", path_, fields.size()));
  return fields;
}

const Json& Field::object() const {
  if (!json().is_object()) refuse("must be an object");
  return *value_;
}

const std::string& Field::string() const {
  if (!json().is_string()) refuse("must be a string");
  return value_->get_ref<const std::string&>();
}

bool Field::boolean() const {
  if (!json().is_boolean()) refuse("must be true or false");
  return value_->get<bool>();
}

float Field::number() const {
  if (!json().is_number() || std::abs(value_->get<double>()) > kMaxMagnitude)
    refuse("must be a number of ordinary size");
  return value_->get<float>();
}

int Field::integer(int least, int most) const {
  const double value = json().is_number() ? value_->get<double>() : 0;
  if (!json().is_number() || value != std::floor(value) || value < least || value > most)
    refuse(fmt::format("must be a whole number from {} to {}", least, most));
  return static_cast<int>(value);
}

const std::string& Field::one_of(std::initializer_list<std::string_view> names) const {
  if (std::ranges::count(names, string()) == 0)
    refuse(fmt::format("is '{}', but this server takes only: {}", base::printable(string()),
                       fmt::join(names, ", ")));
  return string();
}

Body::Body(std::string_view text) {
  try {
    json_ = formats::parse_ordered_json(text, "the request");
  } catch (const Error& error) {
    throw Refusal(400, error.what());
  }
  if (!json_.is_object()) throw Refusal(400, "the request must be a JSON object");
}

Field Body::operator[](const std::string& key) {
  known_.insert(key);
  return Field(&json_, "")[key];
}

void Body::accept_unused(std::initializer_list<const char*> keys) { known_.insert(keys.begin(), keys.end()); }

void Body::forbid(std::initializer_list<const char*> keys, std::string_view remedy) {
  for (const char* key : keys) {
    if (const Field field = (*this)[key]; !field.is_blank())
      field.refuse(fmt::format("is not supported; {}", remedy));
  }
}

void Body::note_ignored(std::string_view name) {
  std::string safe(name.substr(0, kLongestName));
  std::ranges::replace_if(
      safe,
      [](unsigned char byte) {
        return byte > 127 || (std::isalnum(byte) == 0 && byte != '_' && byte != '.');
      },
      '?');
  if (ignored_.size() < kMaxIgnored) ignored_.insert(safe);
}

std::string Body::ignored() {
  const std::vector<std::string_view> known(known_.begin(), known_.end());
  for (const auto& item : json_.items()) {
    const Field field(&item.value(), item.key());
    if (known_.contains(item.key()) || !field || ignored_.size() == kMaxIgnored) continue;
    const std::string_view nearest = base::nearest_name(item.key(), known);
    if (item.key().size() <= kLongestName &&
        base::edit_distance(item.key(), nearest) <= std::min<std::size_t>(nearest.size() / 4, 2))
      field.refuse(fmt::format("is unknown; did you mean {}?", nearest));
    note_ignored(item.key());
  }
  return fmt::format("{}", fmt::join(ignored_, ","));
}

}  // namespace octavo::server::api
