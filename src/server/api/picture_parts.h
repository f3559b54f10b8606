#pragma once

#include "octavo/picture.h"
#include "server/api/field.h"

namespace octavo::server::api {

// Reads base64, or a data URL. No other URL is fetched.
Picture read_picture(const Field& data);

// The field that holds the data of a content part, in any of the APIs' forms. It is absent if the part is no
// picture.
Field picture_data_of(const Field& part);

}  // namespace octavo::server::api
