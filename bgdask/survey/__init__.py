"""Road survey: a cascade that learns lane markings and pavement defects."""
