package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestSteadyRateLeavesOutStartUpAndTail(t *testing.T) {
	samples := []sample{{}, {5 * time.Second, 0.01}, {10 * time.Second, 0.09}, {12 * time.Second, 0.99}, {time.Minute, 1}}
	require.InDelta(t, 0.45, steadyRate(samples), 1e-9)
}

func TestSteadyRateOfABacklogInOnePieceCountsTheWholeTime(t *testing.T) {
	require.InDelta(t, 0.5, steadyRate([]sample{{}, {2 * time.Second, 1}}), 1e-9)
}

func TestSummaryIsMedianAndRange(t *testing.T) {
	require.Equal(t, "200 (1.5 to 900)", summarize([]float64{900, 1.5, 200}))
	require.Equal(t, "2.5 (1.0 to 9.0)", summarize([]float64{9, 1, 2, 3}))
}
