/* The root's angular velocity and accelerations in its own axes, the last with gravity's tilt. */
static void ${name}_root_rates(const ${name}_load *load, double *rates)
{
    const double gravity[3] = {$gravity};
    for (int i = 0; i < 3; ++i) {
        rates[i] = load->base_angular_velocity[i];
        rates[3 + i] = load->base_angular_acceleration[i];
        rates[6 + i] = load->base_acceleration[i] - gravity[i];
    }
    /* Undo the yaw, the pitch and the roll. */
    for (int axis = 2; axis >= 0; --axis) {
        const double c = cos(load->base_orientation[axis]), s = sin(load->base_orientation[axis]);
        for (double *vector = rates; vector < rates + 9; vector += 3) {
            const double first = vector[(axis + 1) % 3], second = vector[(axis + 2) % 3];
            vector[(axis + 1) % 3] = c * first + s * second;
            vector[(axis + 2) % 3] = c * second - s * first;
        }
    }
    for (int i = 0; i < 3; ++i) rates[6 + i] += gravity[i];
}

