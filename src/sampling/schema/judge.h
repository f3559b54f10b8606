#pragma once

#include "sampling/schema/case.h"

namespace octavo::sampling::schema {

// Decides which literals of a schema are valid, and whether the branches of a oneOf exclude each other.
class Judge {
 public:
  Judge(Document& document, Cases& cases) : document_(document), cases_(cases) {}

  bool fits(const Json& value, const Conjunction& schemas);
  bool fits(const Json& value, const Case& one);

  // The types to write for a case without literals. Throws unless what is written fits none of its rivals.
  Types types_to_write(const Case& one);

 private:
  bool fits_keywords(const Json& value, const Case& one);
  bool fits_array(const Json& array, const Case& one);
  bool fits_object(const Json& object, const Case& one);

  // Whether a value that is written for `ours` may also fit `theirs`. If in doubt, they say that it may.
  bool may_overlap(const Conjunction& ours, const Conjunction& theirs, int depth);
  bool may_overlap(const Case& ours, Types types, const Case& theirs, int depth);
  bool strings_may_overlap(const Case& ours, const Case& theirs);
  bool arrays_may_overlap(const Case& ours, const Case& theirs, int depth);
  bool objects_may_overlap(const Case& ours, const Case& theirs, int depth);

  Document& document_;
  Cases& cases_;
  int depth_ = 0;
};

}  // namespace octavo::sampling::schema
