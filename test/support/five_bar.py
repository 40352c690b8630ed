"""A five-bar in the x-z plane, with its kinematics in closed form."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

import mb_dynamics as mb
from support.designs import Design, Y

SIDES = {"left": -1.0, "right": 1.0}


@dataclass
class FiveBar:
    """Points are complex, x + iz. At home the tip is above the motors, and the elbows are out."""

    size: float = 1.0
    #: Of the left motor, from home.
    stops: tuple[float, float] = (-9.0, 9.0)
    half_base, arm, forearm, height = 0.15, 0.3, 0.35, 0.5

    @cached_property
    def design(self):
        def point(place):
            return self.size * np.array([place.real, 0.0, place.imag])

        tip = point(1j * self.height)
        design = Design(task=("left_forearm", tip, "x z"))
        for (name, side), elbow in zip(SIDES.items(), self.elbows(1j * self.height), strict=True):
            motor, elbow = point(complex(side * self.half_base)), point(elbow)
            design.rod(f"{name}_arm", motor, elbow)
            design.rod(f"{name}_forearm", elbow, tip)
            driven = design.drive("revolute", "base", f"{name}_arm", motor, -Y, name=name)
            lower, upper = self.stops if name == "left" else (-9.0, 9.0)
            driven.extras = f'<limit lower="{lower}" upper="{upper}" effort="20" velocity="10"/>'
            design.join(
                "revolute", f"{name}_arm", f"{name}_forearm", elbow, -Y, name=f"{name}_elbow"
            )
        design.join("revolute", "left_forearm", "right_forearm", tip, -Y, name="tip")
        return design

    @cached_property
    def robot(self):
        return mb.load(
            self.design.urdf().replace('"left" type="continuous"', '"left" type="revolute"')
        )

    def elbows(self, tip):
        """NaN out of reach."""
        elbows = []
        for side in SIDES.values():
            span = tip - side * self.half_base
            cosine = (self.arm**2 + abs(span) ** 2 - self.forearm**2) / (2 * self.arm * abs(span))
            with np.errstate(invalid="ignore"):
                turn = np.arccos(np.where(abs(cosine) < 1 + 1e-12, np.clip(cosine, -1, 1), np.nan))
                direction = np.exp(1j * (np.angle(span) - side * turn))
            elbows.append(side * self.half_base + self.arm * direction)
        return elbows

    def positions(self, tip):
        """Those of `robot.joints`, each within half a turn of home, along a last axis."""
        angles, home = {}, 1j * self.height
        for (name, side), elbow, first in zip(
            SIDES.items(), self.elbows(tip), self.elbows(home), strict=True
        ):
            motor = side * self.half_base
            with np.errstate(invalid="ignore"):
                angles[name] = np.angle((elbow - motor) / (first - motor))
                angles[f"{name}_elbow"] = np.angle((tip - elbow) / (home - first)) - angles[name]
        return np.stack([angles[name] for name in self.robot.joints], axis=-1)

    def spread(self, tip):
        """The sine of the angle between the forearms: positive in home's assembly mode."""
        left, right = self.elbows(tip)
        return ((tip - right) * np.conj(tip - left)).imag / self.forearm**2

    def jacobian(self, tip):
        """(..., 2, 2): each forearm's two ends move alike along it."""
        rows = []
        for side, elbow in zip(SIDES.values(), self.elbows(tip), strict=True):
            along = tip - elbow
            lever = (along * np.conj(elbow - side * self.half_base)).imag
            rows.append(np.stack([along.real / lever, along.imag / lever], axis=-1))
        return np.stack(rows, axis=-2)


FIVE_BAR = FiveBar()
