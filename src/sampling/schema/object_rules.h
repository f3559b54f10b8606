#pragma once

#include "sampling/schema/judge.h"
#include "sampling/schema/rules.h"

namespace octavo::sampling::schema {

// The properties that may be written for an object: the named ones in their order, and then any further ones.
struct Properties {
  struct Named {
    std::string name;
    Conjunction schemas;
    bool is_required;
  };

  struct Further {
    Automaton names;        // They all match the same patternProperties, and none is among the named ones.
    const Case* name_case;  // Of propertyNames, which a name must fit too.
    Conjunction schemas;
  };

  std::vector<Named> named;
  std::vector<Further> further;
};

Properties properties_of(const Case& one, Document& document, Cases& cases, Judge& judge);

// The text of those properties, each with its key and its value.
struct Members {
  struct Named {
    Sequence text;
    bool is_required;
  };

  std::vector<Named> named;
  std::vector<Sequence> further;
  CountRange counts;
  Sequence separator, end;
};

Sequence member_list(const Members& members, Rules& rules);

}  // namespace octavo::sampling::schema
