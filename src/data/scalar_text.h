// Single values as the text that Delta's log uses for them.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "data/arrow.h"

namespace keylake {

// `value` is not null, and has a stored type that is not nested. Nothing for a date or time
// outside the years 1 to 9999, which readers spell in different ways.
std::optional<std::string> scalar_text(const arrow::Scalar& value);

// Null if the text is no value of the type. A time that names no zone is in UTC.
std::shared_ptr<arrow::Scalar> parse_scalar(const std::string& text, const TypePtr& type);

}  // namespace keylake
