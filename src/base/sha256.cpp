#include "base/sha256.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>

#include <new>
#include <type_traits>

#include "base/fail.h"

namespace octavo::base {
namespace {

std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> new_digest_context() {
  EVP_MD_CTX* context = EVP_MD_CTX_new();
  if (context == nullptr) throw std::bad_alloc();
  return {context, EVP_MD_CTX_free};
}

void check_openssl(int status) {
  if (status != 1) fail(ErrorKind::internal, "OpenSSL cannot compute a SHA digest; check its configuration");
}

}  // namespace

template <std::size_t kDigestBytes>
Sha<kDigestBytes>::Sha() : context_(new_digest_context()) {
  check_openssl(
      EVP_DigestInit_ex(context_.get(), std::is_same_v<Sha, Sha1> ? EVP_sha1() : EVP_sha256(), nullptr));
}

template <std::size_t kDigestBytes>
Sha<kDigestBytes>& Sha<kDigestBytes>::add_bytes(std::span<const std::byte> bytes) {
  check_openssl(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()));
  return *this;
}

template <std::size_t kDigestBytes>
typename Sha<kDigestBytes>::Digest Sha<kDigestBytes>::digest() const {
  const auto copy = new_digest_context();  // A context takes no more bytes once it has given its digest.
  check_openssl(EVP_MD_CTX_copy_ex(copy.get(), context_.get()));
  Digest result{};
  check_openssl(EVP_DigestFinal_ex(copy.get(), result.data(), nullptr));
  return result;
}

template class Sha<32>;
template class Sha<20>;

std::string to_hex(std::span<const std::uint8_t> bytes) {
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

}  // namespace octavo::base
