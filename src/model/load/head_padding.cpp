#include "model/load/head_padding.h"

#include <cmath>
#include <cstring>
#include <numeric>

#include "model/load/made_rows.h"

namespace octavo::model {
namespace {

constexpr int kPaddedHeadMultiple = 16, kPadding = -1;

// For each element of the padded heads, the one that it comes from. RoPE pairs a head's two halves, so each
// half gets half of the padding.
std::vector<int> padded_sources(const std::vector<int>& order, int padded_size, int heads) {
  const int size = static_cast<int>(order.size());
  std::vector<int> sources(static_cast<std::size_t>(heads) * padded_size, kPadding);
  for (int head = 0; head < heads; ++head) {
    for (int i = 0; i < size; ++i)
      sources[head * padded_size + i + (i < size / 2 ? 0 : (padded_size - size) / 2)] =
          head * size + order[i];
  }
  return sources;
}

std::vector<float> spread(const std::vector<float>& values, const std::vector<int>& sources,
                          float factor = 1) {
  std::vector<float> result;
  result.reserve(sources.size());
  for (const int source : sources) result.push_back(source == kPadding ? 0 : values[source] * factor);
  return result;
}

void spread_rows(Linear& linear, const std::vector<int>& sources) {
  const Matrix stored = linear.weight;
  linear.weight.rows = static_cast<int>(sources.size());
  linear.weight.order = {};
  linear.weight.origin.is_padded = true;
  linear.weight.make_row = [stored, sources](int row, std::byte* out) {
    std::vector<std::byte> made;
    if (sources[row] == kPadding) return static_cast<void>(std::memset(out, 0, stored.row_bytes()));
    std::memcpy(out, stored.read_row(sources[row], made), stored.row_bytes());
  };
  if (!linear.bias.empty()) linear.bias = spread(linear.bias, sources);
}

void spread_columns(Matrix& matrix, const std::vector<int>& sources) {
  matrix = with_changed_rows(
      matrix, static_cast<int>(sources.size()),
      [sources](int /*row*/, std::vector<float>& values) { values = spread(values, sources); });
  matrix.origin.is_padded = true;
}

}  // namespace

void pad_heads(Model& encoder, std::vector<int> order) {
  const int size = encoder.spec.attention(0).head_size;
  const int padded_size = (size + kPaddedHeadMultiple - 1) / kPaddedHeadMultiple * kPaddedHeadMultiple;
  if (size == padded_size && order.empty()) return;
  std::vector<int> plain(size);
  std::iota(plain.begin(), plain.end(), 0);
  if (order.empty()) order = plain;
  // The backends divide a score by the root of the padded size, and a norm's mean includes the padding.
  const float root = std::sqrt(static_cast<float>(padded_size) / static_cast<float>(size));
  for (int layer = 0; layer < encoder.spec.layer_count(); ++layer) {
    Attention& attention = encoder.spec.layers[layer].attention();
    attention.head_size = padded_size;
    const auto linear = [&](Role role) -> Linear& { return encoder.linears.at({layer, role}); };
    const auto spread_norm = [&](Role role, const std::vector<int>& own, float factor) {
      if (const auto norm = encoder.norms.find({layer, role}); norm != encoder.norms.end())
        norm->second = spread(norm->second, padded_sources(own, padded_size, 1), factor);
    };
    spread_rows(linear(Role::q), padded_sources(order, padded_size, attention.heads));
    spread_rows(linear(Role::k), padded_sources(order, padded_size, attention.kv_heads));
    spread_rows(linear(Role::v), padded_sources(plain, padded_size, attention.kv_heads));
    if (size != padded_size)
      spread_columns(linear(Role::o).weight, padded_sources(plain, padded_size, attention.heads));
    if (!attention.qk_norm) linear(Role::q).scale *= root;
    spread_norm(Role::q_norm, order, 1);
    spread_norm(Role::k_norm, order, 1 / root);
    spread_norm(Role::v_norm, plain, 1 / root);
  }
}

}  // namespace octavo::model
