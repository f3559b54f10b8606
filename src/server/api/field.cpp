#include "server/api/field.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/nearest.h"
#include "base/text_file.h"
#include "formats/exact_json.h"
#include "server/broken_text.h"

namespace octavo::server::api {
namespace {

constexpr std::size_t kMaxItems = 65536;
constexpr std::size_t kMaxIgnored = 16;
constexpr std::size_t kLongestName = 40;
constexpr double kMaxMagnitude = 1e30;  // Well within the range of a float.

// Other servers' fields that look like typos of ours.
constexpr auto kNoTypos = std::to_array<std::string_view>({"mode", "models", "speed", "top_a", "top_n"});

// Turns messages[3].content[0] into messages.content.
std::string without_indices(std::string path) {
  for (std::size_t at = path.find('['); at != path.npos; at = path.find('[', at))
    path.erase(at, path.find(']', at) - at + 1);
  return path;
}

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
  if (reads_ != nullptr && *this && !path_.empty()) {
    if (reads_->opened.insert(value_).second) reads_->objects.emplace_back(value_, path_);
    reads_->members.insert(member);
  }
  return {member, path_.empty() ? key : path_ + "." + key, reads_};
}

void Field::accept_unused(std::initializer_list<const char*> keys) const {
  for (const char* key : keys) (*this)[key];
}

void Field::accept_all() const {
  if (reads_ == nullptr || !is_object()) return;
  for (const Json& member : *value_) reads_->members.insert(&member);
}

std::vector<Field> Field::items() const {
  std::vector<Field> fields;
  if (!*this) return fields;
  if (!is_list()) refuse("must be a list");
  if (value_->size() > kMaxItems) refuse(fmt::format("has more than {} items; send fewer", kMaxItems));
  for (const Json& item : *value_)
    fields.emplace_back(&item, fmt::format("{}[{}]", path_, fields.size()), reads_);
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

Body::Body(std::string text, std::string_view api_key) : api_key_(api_key) {
  // Broken text stays in an agent's history, so refusing it would end the conversation for good.
  if (replace_invalid_utf8(text)) note_changed("invalid_utf8_replaced");
  if (replace_lone_surrogates(text)) note_changed("lone_surrogate_replaced");
  try {
    json_ = formats::parse_exact_json(text, "the request");
  } catch (const Error& error) {
    throw Refusal(400, error.what());
  }
  if (!json_.is_object()) throw Refusal(400, "the request must be a JSON object");
}

Field Body::operator[](const std::string& key) {
  known_.insert(key);
  return Field(&json_, "", &reads_)[key];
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

std::string Body::changed() const { return fmt::format("{}", fmt::join(changed_, ",")); }

void Body::note_unread_members() {
  for (const auto& [object, path] : reads_.objects) {
    for (const auto& item : object->items()) {
      if (ignored_.size() == kMaxIgnored) return;
      if (!reads_.members.contains(&item.value()) && !Field(&item.value(), "").is_blank())
        note_ignored(without_indices(path) + "." + item.key());
    }
  }
}

std::string Body::ignored() {
  const std::vector<std::string_view> known(known_.begin(), known_.end());
  for (const auto& item : json_.items()) {
    const Field field(&item.value(), item.key());
    if (known_.contains(item.key()) || !field || ignored_.size() == kMaxIgnored) continue;
    const std::string_view nearest = base::nearest_name(item.key(), known);
    if (item.key().size() <= kLongestName && std::ranges::count(kNoTypos, item.key()) == 0 &&
        base::edit_distance(item.key(), nearest) <= std::min<std::size_t>(nearest.size() / 4, 2))
      field.refuse(fmt::format("is unknown; did you mean {}?", nearest));
    note_ignored(item.key());
  }
  note_unread_members();
  return fmt::format("{}", fmt::join(ignored_, ","));
}

}  // namespace octavo::server::api
