#include "formats/hub/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <ctime>
#include <exception>
#include <new>
#include <utility>

#include "base/blanks.h"
#include "base/fail.h"
#include "base/text_file.h"
#include "base/unicode.h"
#include "formats/hub/retry.h"

namespace octavo::hub {
namespace {

constexpr int kMaxRedirects = 10;
constexpr long kConnectSeconds = 15;
constexpr long kReceiveBufferBytes = 512L * 1024;
constexpr std::size_t kMaxErrorText = 1000;

// scheme://host[:port], or empty if `url` is not an HTTP address.
std::string origin_of(const std::string& url) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed(curl_url(), curl_url_cleanup);
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK) return {};
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    if (curl_url_get(parsed.get(), which, &text, CURLU_NO_DEFAULT_PORT) != CURLUE_OK) return std::string();
    const std::unique_ptr<char, void (*)(void*)> owner(text, curl_free);
    return base::ascii_lower(text);
  };
  const std::string scheme = part(CURLUPART_SCHEME);
  const std::string port = part(CURLUPART_PORT);
  if (scheme != "http" && scheme != "https") return {};
  return fmt::format("{}://{}{}{}", scheme, part(CURLUPART_HOST), port.empty() ? "" : ":", port);
}

// One request's state, for libcurl's callbacks. An exception cannot unwind through C code, so it is stored.
struct Transfer {
  CURL* curl;
  const Request& request;
  Response response;
  std::exception_ptr error;

  void take_header(std::string_view line) {
    if (line.starts_with("HTTP/")) response.headers.clear();  // A proxy's response may come first.
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response.status);
    const auto colon = line.find(':');
    if (colon == line.npos) return;
    response.headers[base::ascii_lower(line.substr(0, colon))] = base::trimmed(line.substr(colon + 1));
  }

  void take_body(std::string_view bytes) {
    if (response.ok()) {
      request.on_body(response, bytes);
    } else {
      response.error_text += bytes.substr(0, kMaxErrorText - response.error_text.size());
    }
  }

  template <void (Transfer::*take)(std::string_view)>
  static std::size_t callback(char* data, std::size_t size, std::size_t count, void* self) {
    auto& transfer = *static_cast<Transfer*>(self);
    try {
      (transfer.*take)({data, size * count});
      return size * count;
    } catch (...) {
      transfer.error = std::current_exception();
      return 0;
    }
  }
};

const char* remedy_for(CURLcode code) {
  if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE) {
    return "if your network has its own certificates, name their file in SSL_CERT_FILE";
  }
  return "check the network, any proxy and HF_ENDPOINT, then try again";
}

// Whether the same request may succeed later, as it will not after a bad certificate or address.
bool may_pass(CURLcode code) {
  constexpr std::array kPassing{CURLE_COULDNT_RESOLVE_PROXY,
                                CURLE_COULDNT_RESOLVE_HOST,
                                CURLE_COULDNT_CONNECT,
                                CURLE_SSL_CONNECT_ERROR,
                                CURLE_OPERATION_TIMEDOUT,
                                CURLE_GOT_NOTHING,
                                CURLE_SEND_ERROR,
                                CURLE_RECV_ERROR,
                                CURLE_PARTIAL_FILE,
                                CURLE_HTTP2,
                                CURLE_HTTP2_STREAM};
  return std::ranges::count(kPassing, code) > 0;
}

CURL* open_curl() {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  CURL* curl = started == CURLE_OK ? curl_easy_init() : nullptr;
  if (curl == nullptr) fail(ErrorKind::internal, "libcurl could not start");
  return curl;
}

}  // namespace

std::string Response::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? std::string() : found->second;
}

std::optional<std::chrono::seconds> Response::requested_wait() const {
  const auto as_wait = [](std::uint64_t seconds) {
    return std::chrono::seconds(std::min<std::uint64_t>(seconds, std::uint32_t(-1)));
  };
  // As in "api";r=0;t=55: no request remains, and the window ends within 55 whole seconds.
  std::string limit = header("ratelimit");
  std::erase(limit, ' ');
  constexpr std::string_view kExhausted = ";r=0;t=";
  if (const auto at = limit.find(kExhausted); status == 429 && at != limit.npos) {
    if (const auto seconds = leading_number(limit.substr(at + kExhausted.size())))
      return as_wait(*seconds + 1);
  }
  const std::string retry_after = header("retry-after");
  if (const auto seconds = leading_number(retry_after)) return as_wait(*seconds);
  const std::time_t date = curl_getdate(retry_after.c_str(), nullptr);
  if (date < 0) return std::nullopt;
  return as_wait(std::max<std::time_t>(date - std::time(nullptr), 0));
}

Http::Http(Connection connection)
    : connection_(std::move(connection)), curl_(open_curl(), curl_easy_cleanup) {
  origin_ = origin_of(connection_.endpoint);
  if (origin_.empty()) {
    fail(ErrorKind::invalid_input, "HF_ENDPOINT must be an address that starts with https:// or http://");
  }
}

// libcurl could follow redirects itself, but the hub puts a file's size and hash in the redirect's headers.
Response Http::send(const Request& request) {
  std::string url = request.url;
  for (int redirects = 0; redirects <= kMaxRedirects; ++redirects) {
    Response response = send_once(url, request);
    if (response.redirect.empty() || (request.follow && !request.follow(response))) return response;
    url = response.redirect;
  }
  fail(ErrorKind::network, "{} redirects more than {} times; check HF_ENDPOINT", origin_, kMaxRedirects);
}

Response Http::send_once(const std::string& url, const Request& request) {
  const std::string origin = origin_of(url);
  if (origin.empty()) fail(ErrorKind::network, "{} redirects to an address that is not HTTP", origin_);

  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(
      curl_slist_append(nullptr, "Accept-Encoding: identity"), curl_slist_free_all);
  if (!headers) throw std::bad_alloc();
  if (origin == origin_ && !connection_.token.empty()) {
    curl_slist_append(headers.get(), ("Authorization: Bearer " + connection_.token).c_str());
  }

  CURL* curl = curl_.get();
  Transfer transfer{curl, request};
  std::array<char, CURL_ERROR_SIZE> detail{};
  const auto set_text = [&](CURLoption option, const std::string& value) {
    if (!value.empty()) curl_easy_setopt(curl, option, value.c_str());
  };
  set_text(CURLOPT_URL, url);
  set_text(CURLOPT_USERAGENT, "octavo");
  set_text(CURLOPT_CAINFO, connection_.ca_file);
  set_text(CURLOPT_CAPATH, connection_.ca_folder);
  if (origin.starts_with("http:")) set_text(CURLOPT_PROXY, connection_.http_proxy);
  if (request.first_byte > 0) set_text(CURLOPT_RANGE, fmt::format("{}-", request.first_byte));
  curl_easy_setopt(curl, CURLOPT_NOBODY, request.on_body ? 0L : 1L);
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, connection_.stall_seconds);
  curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, kReceiveBufferBytes);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail.data());
  curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, &Transfer::callback<&Transfer::take_header>);
  curl_easy_setopt(curl, CURLOPT_HEADERDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &Transfer::callback<&Transfer::take_body>);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);

  const CURLcode code = curl_easy_perform(curl);
  char* redirect = nullptr;
  curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &redirect);
  if (redirect != nullptr) transfer.response.redirect = redirect;
  curl_easy_reset(curl);  // Drops the pointers to local variables, and keeps the connections open.

  if (transfer.error) std::rethrow_exception(transfer.error);
  if (code != CURLE_OK) {
    const std::string cause =
        fmt::format("cannot download from {} ({})", origin,
                    base::printable(detail[0] != '\0' ? detail.data() : curl_easy_strerror(code), 200));
    if (may_pass(code)) throw TransientError(cause, remedy_for(code));
    fail(ErrorKind::network, "{}; {}", cause, remedy_for(code));
  }
  return std::move(transfer.response);
}

std::string escape_path(std::string_view path) {
  std::string escaped;
  for (const char c : path) {
    const bool plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '-' && c <= '9') || c == '_';
    escaped += plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return escaped;
}

std::string escape_component(std::string_view text) {
  std::string escaped;
  for (const char c : escape_path(text)) escaped += c == '/' ? std::string("%2F") : std::string(1, c);
  return escaped;
}

std::optional<std::uint64_t> leading_number(std::string_view text) {
  std::uint64_t number = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc()) return std::nullopt;
  return number;
}

}  // namespace octavo::hub
