// Streams, events and recordings.
#include "module.h"
#include "raddle/driver/recording.h"
#include "raddle/driver/stream.h"
#include "unlocked.h"

namespace raddle::python {

void bind_streams(nb::module_& module) {
  nb::class_<Event>(module, "Event")
      .def("is_done", &Event::is_done)
      .def("synchronise", &Event::synchronise, WithoutGil())
      .def("seconds_since", &Event::seconds_since, WithoutGil());
  nb::class_<Stream>(module, "Stream")
      .def(nb::init<const Device&>())
      .def("record_event", &Stream::record_event)
      .def("wait_for", &Stream::wait_for)
      .def("synchronise", &Stream::synchronise, WithoutGil());
  nb::class_<StreamScope>(module, "StreamScope").def(nb::init<const Stream&>());
  module.def("record_event", record_event);

  nb::class_<Recording>(module, "Recording").def("replay", &Recording::replay, WithoutGil());
  nb::class_<Recorder>(module, "Recorder")
      .def(nb::init<const Device&>())
      .def("finish", &Recorder::finish, WithoutGil());
}

}  // namespace raddle::python
