#include "server/api/privacy.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/sha256.h"
#include "formats/json_object.h"

namespace octavo::server::api {
namespace {

// Claude Code's user id also names the conversation, as {"device_id": ..., "session_id": ...} or as
// user_HASH_account_ID_session_ID. One person's conversations should share their cache.
std::string without_session(const std::string& id) {
  constexpr std::string_view kPrefix = "user_";
  if (id.starts_with(kPrefix)) return id.substr(0, id.find("_session_", kPrefix.size() + 1));
  std::optional<Json> object = id.starts_with('{') ? formats::parse_json_object(id) : std::nullopt;
  if (!object) return id;
  for (const char* key : {"session_id", "parent_session_id"}) object->erase(key);
  const bool names_someone = std::any_of(object->begin(), object->end(),
                                         [](const Json& value) { return !Field(&value, "").is_blank(); });
  return names_someone ? formats::dump_exact_json(*object) : id;
}

std::string read_caller(Body& body) {
  // prompt_cache_key is a hint for routing, and Codex changes it with each conversation.
  body.accept_unused({"prompt_cache_key"});
  const Field metadata = body["metadata"];
  metadata.accept_all();
  std::vector<std::string> ids;
  for (const Field& field :
       {body["user"], body["safety_identifier"], body["user_profile_id"], metadata["user_id"]}) {
    if (!field || field.is("")) continue;
    std::string id =
        without_session(field.is_string() ? field.string() : formats::dump_exact_json(field.json()));
    if (std::ranges::count(ids, id) == 0) ids.push_back(std::move(id));
  }
  if (ids.empty() && body.api_key().empty()) return "";
  ids.emplace(ids.begin(), body.api_key());
  base::Sha256 hash;
  for (const std::string& id : ids) hash.add(fmt::format("{}:", id.size())).add(id);
  return base::to_hex(hash.digest());
}

bool has_breakpoint(const Json& json) {
  if (json.is_object() && Field(&json, "")["prompt_cache_breakpoint"]) return true;
  return json.is_structured() && std::any_of(json.begin(), json.end(), has_breakpoint);
}

Retention read_retention(Body& body) {
  Retention retention = Retention::disk;
  // The disk cache has no time limit, so a prompt that may be kept for 24 hours stays off it too.
  if (const Field most = body["prompt_cache_retention"]) {
    most.one_of({"in_memory", "in-memory", "24h"});
    retention = Retention::memory;
  }
  // OpenRouter's ways to ask that nothing is stored.
  const Field provider = body["provider"];
  if (provider.is_object() && (provider["zdr"].boolean_or(false) || provider["data_collection"].is("deny")))
    retention = Retention::memory;
  // In OpenAI's explicit mode, a prompt without a breakpoint is not cached.
  if (const Field mode = body["prompt_cache_options"]["mode"];
      mode && mode.one_of({"implicit", "explicit"}) == "explicit") {
    const Field prompt = body.peek("input") ? body.peek("input") : body.peek("messages");
    retention = prompt && has_breakpoint(prompt.json()) ? Retention::memory : Retention::none;
  }
  return body["cache_prompt"].boolean_or(true) ? retention : Retention::none;
}

}  // namespace

std::string Privacy::whole_salt() const {
  if (retention == Retention::none) return make_id("");  // No later request can find what this one leaves.
  return caller.empty() ? salt : caller + salt;
}

Privacy read_privacy(Body& body) {
  if (const Field region = body["inference_geo"]; region && !region.is("global"))
    region.refuse("is not supported, since the server does not know where it runs; leave it out");
  return {.caller = read_caller(body),
          .salt = body["cache_salt"].string_or(""),
          .retention = read_retention(body)};
}

}  // namespace octavo::server::api
