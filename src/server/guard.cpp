#include "server/guard.h"

#include <openssl/crypto.h>

#include <algorithm>

#include "base/blanks.h"
#include "base/fail.h"
#include "base/text_file.h"
#include "base/unicode.h"

namespace octavo::server {
namespace {

// Strips the port, and the brackets of an IPv6 address.
std::string host_name(std::string_view host) {
  return base::ascii_lower(host.starts_with('[') ? host.substr(1, host.find(']') - 1)
                                                 : host.substr(0, host.find(':')));
}

bool is_listed(const std::vector<std::string>& list, const std::string& name) {
  return std::ranges::any_of(list, [&](const std::string& entry) { return entry == "*" || entry == name; });
}

}  // namespace

Guard::Guard(const Settings& settings)
    : api_keys_(settings.api_keys),
      hosts_(base::split_list("localhost,127.0.0.1,::1," + base::ascii_lower(settings.hosts))) {
  for (std::string origin : settings.allowed_origins) {
    if (origin.ends_with('/')) origin.pop_back();
    const std::size_t scheme_end = origin.find("://");
    if (origin != "*" && origin != "null" &&
        (scheme_end == origin.npos || origin.find_first_of("/*", scheme_end + 3) != origin.npos)) {
      fail(ErrorKind::invalid_argument,
           "--allow-origin is '{}', but must be * or have the form https://chat.example:3000",
           base::printable(origin));
    }
    origins_.push_back(base::ascii_lower(origin));
  }
  for (const std::string& host : settings.allowed_hosts) {
    if (host != "*" && (host.empty() || host.find_first_of("/*") != host.npos))
      fail(ErrorKind::invalid_argument, "--allow-host is '{}', but must be * or a name such as llm.example",
           base::printable(host));
    hosts_.push_back(host_name(host));
  }
}

// Guards against DNS rebinding: a web page can point its own host name at this machine, but it cannot make
// the browser send a different Host header.
bool Guard::knows_host(const http::Request& request) const {
  return std::ranges::all_of(request.headers, [&](const auto& header) {
    if (header.first != "host") return true;
    const std::string name = host_name(header.second);
    return is_listed(hosts_, name) || name == request.local_address ||
           "::ffff:" + name == request.local_address;
  });
}

std::string_view Guard::key_of(const http::Request& request) const {
  constexpr std::string_view kScheme = "bearer ";
  const std::string_view authorization = request.header("authorization").value_or("");
  const std::string_view bearer =
      base::ascii_lower(authorization).starts_with(kScheme) ? authorization.substr(kScheme.size()) : "";
  for (const std::string_view given : {bearer, request.header("x-api-key").value_or("")}) {
    for (const std::string& key : api_keys_) {
      if (given.size() == key.size() && CRYPTO_memcmp(given.data(), key.data(), key.size()) == 0) return key;
    }
  }
  return {};
}

std::optional<Refusal> Guard::check(const http::Request& request, bool needs_key) const {
  const std::string host = base::ascii_lower(request.header("host").value_or(""));
  if (!knows_host(request)) {
    return Refusal(403,
                   fmt::format("the host name '{}' is not allowed; start the server with --allow-host for it",
                               base::printable(host)),
                   "", "host_not_allowed");
  }
  if (const auto given = request.header("origin")) {
    const std::string origin = base::ascii_lower(*given);
    if (origin != "http://" + host && origin != "https://" + host && !is_listed(origins_, origin)) {
      return Refusal(
          403,
          fmt::format("pages from '{}' are not allowed; start the server with --allow-origin for it",
                      base::printable(origin)),
          "", "origin_not_allowed");
    }
  } else if (const auto site = request.header("sec-fetch-site");
             needs_key && (site == "cross-site" || site == "same-site")) {
    // A browser sends no origin for a link or a picture, and even such a request could load a model.
    return Refusal(403, "another site's page has sent this request; use fetch, and --allow-origin for it", "",
                   "origin_not_allowed");
  }
  if (needs_key && !api_keys_.empty() && key_of(request).empty()) {
    return Refusal(
        401, "the API key is missing or wrong; send it as 'Authorization: Bearer KEY' or as 'x-api-key: KEY'",
        "", "invalid_api_key");
  }
  return std::nullopt;
}

http::Headers Guard::cross_origin_headers(const http::Request& request) const {
  const auto origin = request.header("origin");
  if (!origin || !is_listed(origins_, base::ascii_lower(*origin))) return {};
  http::Headers headers{{"Access-Control-Allow-Origin", std::string(*origin)},
                        {"Access-Control-Expose-Headers", "*"},
                        {"Vary", "Origin"}};
  if (request.method != "OPTIONS") return headers;
  headers.emplace_back("Access-Control-Allow-Methods", "GET, POST");
  headers.emplace_back("Access-Control-Allow-Headers",
                       request.header("access-control-request-headers").value_or("*"));
  headers.emplace_back("Access-Control-Max-Age", "600");
  return headers;
}

}  // namespace octavo::server
