#include "base/base64.h"

#include <openssl/evp.h>

#include <algorithm>

#include "base/blanks.h"

namespace octavo::base {

std::string to_base64(std::span<const std::byte> bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                  reinterpret_cast<const unsigned char*>(bytes.data()), static_cast<int>(bytes.size()));
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  std::string letters(text);
  std::erase_if(letters, is_blank);
  letters.erase(letters.find_last_not_of('=') + 1);
  const std::size_t size = letters.size() * 3 / 4;
  if (letters.size() % 4 == 1 || letters.find('=') != letters.npos) return std::nullopt;
  letters.resize((letters.size() + 3) / 4 * 4, 'A');
  std::string bytes(letters.size() / 4 * 3, '\0');
  const int written = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                      reinterpret_cast<const unsigned char*>(letters.data()),
                                      static_cast<int>(letters.size()));
  if (written != std::ssize(bytes)) return std::nullopt;
  bytes.resize(size);
  return bytes;
}

std::optional<std::string_view> base64_of_data_url(std::string_view text) {
  constexpr std::string_view kEncoding = ";base64,";
  const std::size_t at = text.starts_with("data:") ? text.find(kEncoding) : text.npos;
  if (at == text.npos) return std::nullopt;
  return text.substr(at + kEncoding.size());
}

}  // namespace octavo::base
