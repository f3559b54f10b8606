#include "formats/hub/remote.h"

#include <optional>
#include <utility>

#include "base/fail.h"
#include "base/text_file.h"
#include "base/unicode.h"
#include "formats/hub/retry.h"
#include "formats/json.h"

namespace octavo::hub {
namespace {

constexpr std::size_t kMaxListingBytes = 64 << 20;

std::string hash_of_etag(std::string etag) {
  if (etag.starts_with("W/")) etag.erase(0, 2);
  std::erase(etag, '"');
  return base::ascii_lower(etag);
}

}  // namespace

Remote::Remote(std::string repo, const std::string& revision)
    : http_(read_connection()), repo_(std::move(repo)) {
  std::string body;
  Request request{fmt::format("{}/api/models/{}/revision/{}", http_.connection().endpoint, repo_,
                              escape_component(revision))};
  request.on_body = [&](const Response&, std::string_view bytes) {
    body += bytes;
    if (body.size() > kMaxListingBytes) fail(ErrorKind::network, "the file list of {} is over 64 MB", repo_);
  };
  const Response response = http_.send(request);
  if (response.header("x-error-code") == "RevisionNotFound") {
    fail(ErrorKind::io, "{} has no revision {}; give a branch, a tag or a commit", repo_,
         base::printable(revision));
  }
  check(response, "");

  try {
    const formats::Json listing = formats::parse_json(body, repo_);
    for (const auto& sibling : listing.at("siblings")) {
      const auto name = sibling.at("rfilename").get<std::string>();
      if (is_safe_file_name(name)) files_.insert(name);
    }
    if (const auto id = listing.value("id", repo_); base::ascii_lower(id) == base::ascii_lower(repo_))
      repo_ = id;
    commit_ = listing.at("sha").get<std::string>();
  } catch (const std::exception&) {
    commit_.clear();
  }
  if (!is_commit(commit_)) {
    fail(
        ErrorKind::network,
        "{} did not answer with the file list of {}; check HF_ENDPOINT, or whether the network wants a login",
        http_.origin(), repo_);
  }
}

std::string Remote::url_of(const std::string& name) const {
  return fmt::format("{}/{}/resolve/{}/{}", http_.connection().endpoint, repo_, commit_, escape_path(name));
}

// For a large file the hub redirects to a storage host. The file's hash and size are in the redirect's
// headers; the storage host's own ETag is not that hash.
RemoteFile Remote::describe(const std::string& name) {
  std::string etag;
  std::optional<std::uint64_t> size;
  const auto read_links = [&](const Response& response) {
    if (etag.empty()) etag = response.header("x-linked-etag");
    if (!size) size = leading_number(response.header("x-linked-size"));
    return etag.empty() || !size;
  };
  const Response response = http_.send({.url = url_of(name), .follow = read_links});
  if (response.redirect.empty()) check(response, name);
  read_links(response);
  if (!size) size = leading_number(response.header("content-length"));
  const std::string hash = hash_of_etag(etag.empty() ? response.header("etag") : etag);
  if (!size || !is_blob_hash(hash)) {
    fail(ErrorKind::network, "{} gives no size or checksum for {} of {}; check HF_ENDPOINT and any proxy",
         http_.origin(), name, repo_);
  }
  return {name, hash, *size};
}

void Remote::read(const RemoteFile& file, std::uint64_t first_byte,
                  const std::function<void(std::uint64_t offset, std::string_view bytes)>& take) {
  std::optional<std::uint64_t> offset;
  Request request{url_of(file.name), first_byte};
  request.on_body = [&](const Response& response, std::string_view bytes) {
    if (!offset) offset = response.status == 206 ? first_byte : 0;
    if (*offset + bytes.size() > file.size) {
      fail(ErrorKind::network, "{} sends more of {} than the {} bytes that it announced", http_.origin(),
           file.name, file.size);
    }
    take(*offset, bytes);
    *offset += bytes.size();
  };
  check(http_.send(request), file.name);
  if (offset.value_or(first_byte) < file.size) {
    throw TransientError(fmt::format("the download of {} broke off", file.name), "try again to resume it");
  }
}

void Remote::check(const Response& response, const std::string& name) const {
  if (response.ok()) return;
  const std::string& origin = http_.origin();
  const std::string code = response.header("x-error-code");
  const std::string message = response.header("x-error-message");
  const bool has_token = !http_.connection().token.empty();
  const bool is_refusal = code == "GatedRepo" || response.status == 401;
  if (is_refusal && http_.connection().withholds_token) {
    fail(ErrorKind::io,
         "{} has no public model {}, and HF_HUB_DISABLE_IMPLICIT_TOKEN keeps your token back; check the "
         "spelling, or "
         "unset that variable",
         origin, repo_);
  }
  if (code == "GatedRepo") {
    fail(ErrorKind::io, "{} is gated: ask for access at {}/{}, and {}", repo_, origin, repo_,
         has_token ? "check that HF_TOKEN belongs to that account"
                   : "set HF_TOKEN to a token of that account");
  }
  if (response.status == 401 && has_token && message.starts_with("Invalid credentials")) {
    fail(ErrorKind::io, "{} refuses your token; renew HF_TOKEN or the token file", origin);
  }
  // Without a token, the hub answers 401 for missing and private repositories alike.
  if (name.empty() && (response.status == 401 || response.status == 404)) {
    fail(ErrorKind::io, "{} has no model {}; check the spelling, and if it is private, {}", origin, repo_,
         has_token ? "that HF_TOKEN may read it" : "set HF_TOKEN");
  }
  const std::string reason = base::printable(message.empty() ? response.error_text : message, 200);
  const std::string cause = fmt::format("{} answers HTTP {} for {}{}{}", origin, response.status,
                                        name.empty() ? repo_ : fmt::format("{} of {}", name, repo_),
                                        reason.empty() ? "" : ": ", reason);
  if (response.status == 408 || response.status == 429 || response.status >= 500)
    throw TransientError(cause, "try again later", response.requested_wait());
  throw Error(ErrorKind::network, cause);
}

}  // namespace octavo::hub
