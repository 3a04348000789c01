/* The document of client/doctor/doctor.h as text: a paragraph for each problem, one for the rest.
 */
#pragma once

#include "client/render/render.h"

render_function render_doctor_text;
