#include "model/adapter.h"

#include <set>

#include "base/fail.h"
#include "base/magnitude.h"
#include "base/text_file.h"
#include "model/load/adapter_files.h"
#include "model/load/made_rows.h"
#include "model/model.h"

namespace octavo::model {
namespace {

// Within a head, a GGUF file of some families has the rows of Q and K in another order than a folder has.
RowOrder order_in_adapter(WeightId id, const Model& model, bool is_interleaved) {
  RowOrder order = model.linears.at(id).weight.order;
  if ((id.role != Role::q && id.role != Role::k) || order.interleaved == is_interleaved) return order;
  const Attention& attention = model.spec.attention(id.layer);
  // A converter reorders the whole head even in a layer without RoPE.
  if (order.rotating_pairs == 0) order = {attention.head_size, attention.head_size / 2};
  order.interleaved = is_interleaved;
  return order;
}

LowRank fit_to_matrix(const LowRank& stored, const Matrix& matrix, RowOrder order) {
  LowRank change{stored.rank, stored.down};
  for (int row = 0; row < matrix.rows; ++row) {
    const std::size_t first =
        static_cast<std::size_t>(matrix.origin.first_row + order.stored_row(row)) * stored.rank;
    change.up.insert(change.up.end(), &stored.up[first], &stored.up[first] + stored.rank);
  }
  return change;
}

}  // namespace

Adapter load_adapter(const std::filesystem::path& path, const Model& model) {
  const AdapterFile file = read_adapter_file(path);
  Adapter adapter{.files = file.files};
  std::set<std::string> unused;
  for (const auto& entry : file.changes) unused.insert(entry.first);
  base::Hasher hasher;
  for (const auto& [id, linear] : model.linears) {
    const bool is_adaptable =
        id.expert == 0 && !is_router(id.role) && (id.layer != kNoLayer || id.role == Role::lm_head);
    const Matrix& matrix = linear.weight;
    const auto found =
        file.changes.find(id.role == Role::lm_head ? "output" : common_tensor_name(matrix.origin.tensor));
    if (!is_adaptable || found == file.changes.end()) continue;
    const LowRank& stored = found->second;
    const std::size_t rows = stored.up.size() / stored.rank, columns = stored.down.size() / stored.rank;
    if (matrix.origin.is_padded) {
      fail(ErrorKind::bad_file, "{} changes attention heads that Octavo pads; merge it into the model",
           path.string());
    }
    if (std::cmp_not_equal(rows, matrix.origin.rows) || std::cmp_not_equal(columns, matrix.columns)) {
      fail(ErrorKind::bad_file,
           "{} changes a matrix of {} by {}, but the model's {} has {} by {}; use the model that it was "
           "trained on",
           path.string(), rows, columns, matrix.origin.tensor, matrix.origin.rows, matrix.columns);
    }
    const LowRank& change = adapter.changes[id] =
        fit_to_matrix(stored, matrix, order_in_adapter(id, model, file.is_interleaved));
    if (!base::all_finite(change.down) || !base::all_finite(change.up))
      fail(ErrorKind::bad_file, "{} has a weight that is not finite; train or download it again",
           path.string());
    hasher.add(std::array{id.layer, static_cast<int>(id.role), change.rank}).add(change.down).add(change.up);
    unused.erase(found->first);
  }
  if (!unused.empty()) {
    fail(ErrorKind::bad_file,
         "{} changes {}, which the model lacks, or which is an embedding, a router or an expert; use the "
         "model that it was trained on, or merge it into that",
         path.string(), base::printable(*unused.begin()));
  }
  adapter.digest = hasher.digest();
  return adapter;
}

void merge_adapter(const std::shared_ptr<const Adapter>& adapter, Model& model) {
  for (const auto& [id, change] : adapter->changes) {
    Linear& linear = model.linears.at(id);
    // The matrix of an AWQ export gets a scaled input, but the adapter was trained on the plain one.
    const auto add_change = [adapter, &change = change, awq = linear.rotation](int row,
                                                                               std::vector<float>& sums) {
      const std::size_t columns = sums.size(), rank = change.rank;
      for (std::size_t k = 0; k < rank; ++k) {
        for (std::size_t i = 0; i < columns; ++i)
          sums[i] += change.up[row * rank + k] * change.down[k * columns + i] / (awq ? awq->scales[i] : 1);
      }
    };
    linear.weight = with_changed_rows(linear.weight, linear.weight.columns, add_change);
    if (id.role == Role::lm_head) model.tied = false;
  }
  model.merged_adapter = adapter->digest;
  model.files.insert(model.files.end(), adapter->files.begin(), adapter->files.end());
}

}  // namespace octavo::model
