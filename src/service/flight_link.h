// A link over one Flight exchange, which is made again when it breaks or falls silent.
#pragma once

#include "service/flight.h"
#include "service/link.h"

namespace keylake::service {

std::shared_ptr<Link> flight_link(Endpoint endpoint);

}  // namespace keylake::service
