// A distribution of the OpenTelemetry Collector with its OTLP receiver, and an exporter that prints each request as OTLP/JSON.
// It has no telemetry of its own. tests/interop/install builds it.
package main

import (
	"context"
	"fmt"
	"os"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/confmap/provider/envprovider"
	"go.opentelemetry.io/collector/confmap/provider/yamlprovider"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/otelcol"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/service/telemetry"
)

type printer struct {
	component.StartFunc
	component.ShutdownFunc
}

func (printer) Capabilities() consumer.Capabilities {
	return consumer.Capabilities{}
}

func (printer) ConsumeTraces(_ context.Context, traces ptrace.Traces) error {
	text, err := (&ptrace.JSONMarshaler{}).MarshalTraces(traces)
	if err == nil {
		_, err = fmt.Printf("%s\n", text)
	}
	return err
}

func factories() (otelcol.Factories, error) {
	noConfig := func() component.Config { return &struct{}{} }
	newPrinter := func(context.Context, exporter.Settings, component.Config) (exporter.Traces, error) {
		return printer{}, nil
	}
	otlp := otlpreceiver.NewFactory()
	stdout := exporter.NewFactory(component.MustNewType("stdout"), noConfig, exporter.WithTraces(newPrinter, component.StabilityLevelStable))
	return otelcol.Factories{
		Receivers: map[component.Type]receiver.Factory{otlp.Type(): otlp},
		Exporters: map[component.Type]exporter.Factory{stdout.Type(): stdout},
		Telemetry: telemetry.NewFactory(noConfig),
	}, nil
}

func main() {
	settings := otelcol.CollectorSettings{BuildInfo: component.NewDefaultBuildInfo(), Factories: factories}
	settings.ConfigProviderSettings.ResolverSettings.ProviderFactories = []confmap.ProviderFactory{envprovider.NewFactory(), yamlprovider.NewFactory()}
	if otelcol.NewCommand(settings).Execute() != nil {
		os.Exit(1)
	}
}
