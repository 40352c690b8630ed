"""The quickest smooth motion to a goal. `search` describes the method."""
