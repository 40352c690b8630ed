// Pinocchio's rnea in a C++ loop. The model is built here from plain arrays, so that only headers
// are needed and all of the peer is compiled for this CPU, as our kernel is.

#include <pinocchio/algorithm/rnea.hpp>

namespace pin = pinocchio;
using Vector3 = Eigen::Map<const Eigen::Vector3d>;
using Matrix3 = Eigen::Map<const Eigen::Matrix<double, 3, 3, Eigen::RowMajor>>;
using Row = Eigen::Map<const Eigen::VectorXd>;

// As Pinocchio's URDF parser does, give a joint along a coordinate axis its faster type.
static pin::JointModel joint_along(bool slides, const Eigen::Vector3d &axis) {
  const int along = axis.isApprox(Eigen::Vector3d::UnitX())   ? 0
                    : axis.isApprox(Eigen::Vector3d::UnitY()) ? 1
                    : axis.isApprox(Eigen::Vector3d::UnitZ()) ? 2
                                                              : 3;
  const pin::JointModel joints[2][4] = {
      {pin::JointModelRX(), pin::JointModelRY(), pin::JointModelRZ(), pin::JointModelRevoluteUnaligned(axis)},
      {pin::JointModelPX(), pin::JointModelPY(), pin::JointModelPZ(), pin::JointModelPrismaticUnaligned(axis)}};
  return joints[slides][along];
}

struct Peer {
  pin::Model model;
  pin::Data data;
};

// Each joint is 30 numbers: parent, slides, axis, rotation, translation, mass, centre, inertia.
extern "C" Peer *new_peer(const double *joints, int count) {
  pin::Model model;
  for (const double *j = joints; j < joints + 30 * count; j += 30) {
    const pin::SE3 placement{Eigen::Matrix3d(Matrix3(j + 5)), Eigen::Vector3d(Vector3(j + 14))};
    const auto id = model.addJoint(pin::JointIndex(j[0]), joint_along(j[1] != 0, Vector3(j + 2)),
                                   placement, std::to_string(j - joints));
    model.appendBodyToJoint(id, pin::Inertia(j[17], Vector3(j + 18), Eigen::Matrix3d(Matrix3(j + 21))));
  }
  return new Peer{model, pin::Data(model)};
}

// Goes `laps` times through the rows, which are few enough to stay in the cache.
extern "C" void run_rnea(Peer *peer, const double *q, const double *v, const double *a, double *tau,
                         int rows, int laps) {
  const int n = peer->model.nv;
  for (int lap = 0; lap < laps; ++lap)
    for (int at = 0; at < rows * n; at += n)
      Eigen::Map<Eigen::VectorXd>(tau + at, n) =
          pin::rnea(peer->model, peer->data, Row(q + at, n), Row(v + at, n), Row(a + at, n));
}
