"""From loops over elements to vector TIR, whose values are whole vectors of any type and width."""
